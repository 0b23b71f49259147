"""The verdicts of `orchestrate compare`, from two runs that were measured at different times."""

from collections.abc import Iterator, Sequence

from orchestrator.analysis.verdicts.causes import explain
from orchestrator.analysis.verdicts.entry import Sides, overrule
from orchestrator.analysis.verdicts.evidence import weigh
from orchestrator.analysis.verdicts.exact import judge_exact
from orchestrator.analysis.verdicts.outputs import Measured, compare_sides
from orchestrator.analysis.verdicts.quality import compare_quality
from orchestrator.catalogue.conditions import conditions_of, differences
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import LATENCY, SMALLEST_FAMILY, Judging, Metric, judged
from orchestrator.catalogue.passes import LANGUAGE_PASSES
from orchestrator.catalogue.result import Alert, Comparison, Result
from orchestrator.catalogue.settings import Settings
from orchestrator.catalogue.thresholds import Asked, is_named
from orchestrator.catalogue.warnings import Warn, entry_of
from orchestrator.statistics.rules import (
    CHANGED,
    Estimate,
    allow_for,
    alpha_each,
    unpaired_estimate,
)

COUNT_DRIFT = 0.01  # bytes and instructions don't depend on heat or on neighbours
_TOLD_OF_DEVICES = ("model", "soc", "arch", "os", "simulated")

Match = tuple[Measured | None, Measured | None]


def compare_results(matches: Sequence[Match], thresholds: Asked, drift: float) -> list[Comparison]:
    """`drift` is how far times may move between runs by themselves."""
    results = [side[0] for match in matches for side in match if side]
    family = max((one.get("family_size", SMALLEST_FAMILY) for one in results), default=SMALLEST_FAMILY)
    pair_count = sum(all(match) for match in matches)
    alpha = alpha_each(pair_count, family)
    unpaired = Warn.UNPAIRED.alert(
        f"The runs are unpaired, so each time's interval allows for {drift * 100:g}% of drift between them",
        "`orchestrate ab` finds smaller changes. On a steady device, lower --drift.",
    )
    comparisons = []
    for base, new in matches:
        sides = Sides(base[0] if base else None, new[0] if new else None, "unpaired", thresholds, alpha)
        folders = (base[1], new[1]) if base and new else None
        of_quality = compare_quality(sides, folders, thresholds, pair_count) if folders else []
        entries = _compare(sides, drift, of_quality)
        entries[0]["warnings"].insert(0, unpaired)
        if base and new:
            compare_sides(entries, base, new, Settings())
            weigh(entries, base[0], new[0], thresholds)
        comparisons += entries
    return comparisons


def _compare(sides: Sides, drift: float, of_quality: list[Comparison]) -> list[Comparison]:
    base, new = sides.base, sides.new
    metrics = [
        metric
        for metric, judging in judged()
        if not metric.over_samples and _is_wanted(sides, metric, judging)
    ]
    if not of_quality and all(metric.rests_on is None for metric in metrics):  # nothing was measured
        metrics.insert(0, LATENCY)
    if base is None or new is None:
        return [sides.unjudged(metrics[0])]
    entries = [_judge(sides, base, new, metric, drift) for metric in metrics] + of_quality
    unlike = list(_differences(base, new))
    if not unlike and base["hashes"] == new["hashes"]:
        reason = "the model, inputs, runner and settings are identical, so it is the device that changed"
        for entry in (entry for entry in entries if entry["verdict"] in CHANGED):
            overrule(entry, "inconclusive", reason)
    explain(entries, base, new)
    entries[0]["warnings"] += [*unlike, *_carried_warnings(base, new)]
    return entries


def _is_wanted(sides: Sides, metric: Metric, judging: Judging) -> bool:
    """One that neither run has is told only where the user asked for it, by a pass or by a threshold."""
    if (metric.of(sides.base), metric.of(sides.new)) != (None, None) or is_named(sides.thresholds, metric):
        return True
    asked = {name for side in (sides.base, sides.new) if side for name in side["settings"]["passes"]}
    return judging.leads and metric.is_measured_by(asked - set(LANGUAGE_PASSES))


def _judge(sides: Sides, base: Result, new: Result, metric: Metric, drift: float) -> Comparison:
    if metric.rests_on is None:
        return judge_exact(sides, metric)
    # Where several passes give the figure, both sides' must come from the same one.
    sources = ((lookup(base, path), lookup(new, path)) for path in metric.paths.values())
    values = next((pair for pair in sources if None not in pair), None)
    before, after = metric.per_launch(base), metric.per_launch(new)
    if not (metric.judging and values) or min(*values, *before, *after) <= 0:
        return sides.unjudged(metric)
    threaded = (base["threads"], new["threads"]) != (1, 1)
    drifts = metric.judging.drifts == "always" or (metric.judging.drifts == "threaded" and threaded)
    allowance = drift if drifts else min(drift, COUNT_DRIFT)
    ratio = values[1] / values[0]
    if before and after:
        # The launches give the spread, also around a figure that another pass measured once.
        spread = unpaired_estimate(before, after, sides.alpha, allowance)
        shift = ratio / spread.ratio
        interval = spread.interval and (spread.interval[0] * shift, spread.interval[1] * shift)
    else:
        interval = allow_for((ratio, ratio), max(allowance, COUNT_DRIFT))
    launches = (len(before) or 1, len(after) or 1)
    entry = sides.judged(metric, Estimate(ratio, interval), launches, "`orchestrate ab` can tell", values)
    return {**entry, "drift": allowance}


def _differences(base: Result, new: Result) -> Iterator[Alert]:
    before, after = conditions_of(base), conditions_of(new)
    devices = (base["device_info"], new["device_info"])
    if devices[0] and devices[1] and (unlike := differences(devices[0], devices[1], _TOLD_OF_DEVICES)):
        yield Warn.UNLIKE_DEVICES.alert(
            f"The runs used unlike devices: {', '.join(unlike)}",
            "The ratio mixes that difference with any other. Measure both on one device.",
        )
    timing = [side["found"]["xnnpack_timing"] for side in (before, after)]
    if set(timing) == {"on", "off"}:
        side = "base" if timing[0] == "on" else "new"
        yield Warn.UNLIKE_XNNPACK_TIMING.alert(
            f"Only in the {side} run did XNNPACK time its own operators, which adds up to 45% to latency",
            f"Measure the {side} model again with this release and its default runner.",
        )
    told_apart = ("model", "shapes", "device", "inputs")
    unlike = differences(
        before["chosen"], after["chosen"], (name for name in after["chosen"] if name not in told_apart)
    )
    unlike += ["the inputs"] * (before["chosen"]["inputs"] != after["chosen"]["inputs"])
    if unlike and base["status"] == new["status"] == "ok":
        yield Warn.UNLIKE_SETTINGS.alert(
            f"The runs differ in {', '.join(unlike)}",
            "If that is not the change under test, measure both alike.",
        )


def _carried_warnings(base: Result, new: Result) -> Iterator[Alert]:
    for name, result in (("base", base), ("new", new)):
        for found in (found for found in result["warnings"] if entry_of(found["code"]).doubt):
            yield {**found, "message": f"In the {name} run: {found['message']}"}
