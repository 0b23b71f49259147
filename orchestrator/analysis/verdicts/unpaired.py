"""The verdicts of `orchestrate compare`, from two runs that were measured at different times."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from orchestrator.analysis.verdicts.answers import deny_wrong_winner
from orchestrator.analysis.verdicts.causes import explain
from orchestrator.analysis.verdicts.entry import Sides, overrule, warning
from orchestrator.analysis.verdicts.shapes import UNLIKE_SHAPES, unlike_shapes
from orchestrator.catalogue.figures import lookup, xnnpack_timing
from orchestrator.catalogue.metrics import ENERGY, LATENCY, SMALLEST_FAMILY, Metric, judged
from orchestrator.catalogue.result import Alert, Comparison, Result
from orchestrator.catalogue.thresholds import Asked
from orchestrator.statistics.rules import (
    CHANGED,
    Estimate,
    allow_for,
    alpha_each,
    unpaired_estimate,
)

COUNT_DRIFT = 0.01  # bytes and instructions don't depend on heat or on neighbours
_DEVICE_FACTS = ("model", "soc", "arch", "os", "simulated")
_RUNNER_FACTS = ("executorch", "flavour", "tracer")
_SETTINGS = ("iterations", "warmup", "load_mode", "stable_clocks", "duration", "rate")
_CARRIED_WARNINGS = ("throttling", "other_load", "drift", "low_battery", "non_finite_outputs")

Match = tuple[Result | None, Result | None]


def compare_results(
    base: Sequence[Result], new: Sequence[Result], thresholds: Asked, drift: float
) -> list[Comparison]:
    """Takes the two runs' `results`. `drift` is how far times may move between runs by themselves."""
    matches = _match(base, new)
    family = max((one.get("family_size", SMALLEST_FAMILY) for one in (*base, *new)), default=SMALLEST_FAMILY)
    alpha = alpha_each(sum(all(match) for match in matches), family)
    unpaired = warning(
        "unpaired",
        f"The runs are unpaired, so each time's interval allows for {drift * 100:g}% of drift between them",
        "`orchestrate ab` finds smaller changes. On a steady device, lower --drift.",
    )
    comparisons = []
    for match in matches:
        entries = _compare(Sides(*match, "unpaired", thresholds, alpha), drift)
        warnings = entries[0]["warnings"]
        warnings.insert(sum(one["code"] == UNLIKE_SHAPES for one in warnings), unpaired)
        comparisons += entries
    return comparisons


def _match(base: Sequence[Result], new: Sequence[Result]) -> list[Match]:
    """Namesakes go together. A variant or a device may differ only where no other match is meant."""
    shared_device = bool({one["device"] for one in base} & {one["device"] for one in new})

    def loosely(result: Result) -> Hashable:
        return result["model"], result["method"], result["device"] if shared_device else None

    def exactly(result: Result) -> Hashable:
        return loosely(result), frozenset(result["variant"].items())

    partners = _unique_partners(base, new, loosely) | _unique_partners(base, new, exactly)
    matches: list[Match] = [(partners.get(result["id"]), result) for result in new]
    matched = {partner["id"] for partner in partners.values()}
    return matches + [(result, None) for result in base if result["id"] not in matched]


def _unique_partners(
    base: Sequence[Result], new: Sequence[Result], key: Callable[[Result], Hashable]
) -> dict[str, Result]:
    base_counts, new_counts = Counter(map(key, base)), Counter(map(key, new))
    by_key = {key(result): result for result in base}
    return {one["id"]: by_key[key(one)] for one in new if base_counts[key(one)] == new_counts[key(one)] == 1}


def _compare(sides: Sides, drift: float) -> list[Comparison]:
    base, new = sides.base, sides.new
    metrics = [metric for metric, _ in judged() if (metric.of(base), metric.of(new)) != (None, None)]
    timed = any("timing" in side["settings"]["passes"] for side in (base, new) if side)
    if LATENCY not in metrics and (timed or not metrics):
        metrics.insert(0, LATENCY)
    if base is None or new is None:
        return [sides.unjudged(metrics[0])]
    entries = [_judge(sides, base, new, metric, drift) for metric in metrics]
    unlike = [*unlike_shapes(base, new), *_differences(base, new)]
    if not unlike and base["hashes"] == new["hashes"]:
        for entry in entries:
            if entry["verdict"] in CHANGED:
                reason = (
                    "the model, inputs, runner and settings are identical, so it is the device that changed"
                )
                overrule(entry, "inconclusive", reason)
    explain(entries, base, new)
    entries[0]["warnings"] += [*unlike, *_carried_warnings(base, new)]
    deny_wrong_winner(entries, base, new)
    return entries


def _judge(sides: Sides, base: Result, new: Result, metric: Metric, drift: float) -> Comparison:
    # Where several passes give the figure, both sides' must come from the same one.
    sources = ((lookup(base, path), lookup(new, path)) for path in metric.paths.values())
    values = next((pair for pair in sources if None not in pair), None)
    before, after = metric.per_launch(base), metric.per_launch(new)
    if not (metric.judging and values) or min(*values, *before, *after) <= 0:
        return sides.unjudged(metric)
    if metric is ENERGY and lookup(base, "energy.source") != lookup(new, "energy.source"):
        return {
            **sides.unjudged(metric),
            "reason": "the runs read different meters, which count unlike parts",
        }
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
    if unlike := _unlike(base["device_info"], new["device_info"], _DEVICE_FACTS):
        yield warning(
            "unlike_devices",
            f"The runs used unlike devices: {', '.join(unlike)}",
            "The ratio mixes that difference with any other. Measure both on one device.",
        )
    if {xnnpack_timing(base), xnnpack_timing(new)} == {"on", "off"}:
        side = "base" if xnnpack_timing(base) == "on" else "new"
        yield warning(
            "unlike_xnnpack_timing",
            f"Only in the {side} run did XNNPACK time its own operators, which adds up to 45% to latency",
            f"Measure the {side} model again with this release and its default runner.",
        )
    unlike = [
        *_unlike(base, new, ("threads", "cpus")),
        *_unlike(base["settings"], new["settings"], _SETTINGS),
        *_unlike(base.get("generation"), new.get("generation"), ("prompt_tokens", "depth")),
        *_unlike(base.get("energy"), new.get("energy"), ("source",)),
        *_unlike(base["runner"], new["runner"], _RUNNER_FACTS),
    ]
    if _unlike(base["hashes"], new["hashes"], ("inputs",)):
        unlike.append("the inputs")
    if unlike:
        yield warning(
            "unlike_settings",
            f"The runs differ in {', '.join(unlike)}",
            "If that is not the change under test, measure both alike.",
        )


def _unlike(
    base: Mapping[str, object] | None, new: Mapping[str, object] | None, keys: Sequence[str]
) -> list[str]:
    if not base or not new:
        return []
    shown = {key: [_shown(side.get(key)) for side in (base, new)] for key in keys}
    return [f"{key} ({before} and {after})" for key, (before, after) in shown.items() if before != after]


def _shown(value: object) -> str:
    return "unset" if value is None else str(value)


def _carried_warnings(base: Result, new: Result) -> Iterator[Alert]:
    for name, result in (("base", base), ("new", new)):
        for found in result["warnings"]:
            if found["code"] in _CARRIED_WARNINGS:
                yield {**found, "message": f"In the {name} run: {found['message']}"}
