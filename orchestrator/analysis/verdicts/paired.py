"""The verdicts of `orchestrate ab`, whose two sides were measured in pairs of launches."""

import math
from collections.abc import Sequence
from dataclasses import replace

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.verdicts.causes import explain
from orchestrator.analysis.verdicts.entry import Sides, overrule
from orchestrator.analysis.verdicts.lost_time import heed_busy_device, heed_what_was_seen, show_seen_times
from orchestrator.analysis.verdicts.quality import compare_quality
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import COLD_START, INSTRUCTIONS, LATENCY, Metric, metric_named
from orchestrator.catalogue.result import Alert, Comparison
from orchestrator.catalogue.warnings import Warn
from orchestrator.readings.cores import pooled_pairs
from orchestrator.readings.generate import SERIES, paired_steps
from orchestrator.readings.pairs import DESIGN_NOTE, MEAN_LATENCY, ONCE_A_LAUNCH, PairedRatios, of_metric
from orchestrator.readings.terms import LAST_COUNT_NOTE, LAST_LOOK_NOTE, Terms, last_share, stored_terms
from orchestrator.runfolder import CaseFolder
from orchestrator.statistics.earlier import BY_SIZES, earlier_estimate
from orchestrator.statistics.rules import Estimate, alpha_each, paired_estimate, unpaired_estimate
from orchestrator.statistics.summaries import median

_BUSY_WHILE_WAITING = 0.05  # of one core
_SLEEP_AND_WAKE_NS = 100_000  # CPU time allowed for each round, since sleeping is not free
_FEWEST_TO_FORECAST, _USUAL_PAIRS = 8, 20
_HOUR = 3600

LaunchPairs = list[tuple[Json, Json]]


def compare_pair(base: Draft, new: Draft, pair_count: int) -> list[Comparison]:
    """What the figures alone say. `evidence.weigh` then takes back what they cannot support."""
    sides = Sides(
        base.result, new.result, "turns", new.folder.case.settings.threshold, alpha_each(pair_count)
    )
    with new.guarded("the comparison"):
        terms = stored_terms(new.folder, pair_count)
        sides = replace(sides, thresholds=terms.thresholds, alpha=terms.alphas[LATENCY.name])
        comparisons = _compare(sides, terms, base, new)
        asked = new.folder.case.settings.threshold
        comparisons += compare_quality(sides, (base.folder, new.folder), asked, pair_count)
        return comparisons or [sides.unjudged(LATENCY)]
    return [{**sides.unjudged(LATENCY), "verdict": "missing", "reason": new.result["error"]}]


def _compare(sides: Sides, terms: Terms, base: Draft, new: Draft) -> list[Comparison]:
    passes = new.folder.case.settings.passes
    generates = all(draft.result.get("generation") for draft in (base, new))
    steps = paired_steps(new.folder.case) if generates else []
    timed = "timing" in passes or not (steps or {"energy", "cold", "quality"} & set(passes))
    comparisons = []
    for step in steps:
        rest = ["load"] * (not timed) + ["peak_memory"] if step == steps[-1] else []
        comparisons += _series(
            sides, terms, base.folder.at_step(step), new.folder.at_step(step), SERIES[step], rest
        )
    if timed:
        # Each figure is judged on the launches that give it, so a language model's peak on its generation.
        rest = [name for name in ONCE_A_LAUNCH if all(one["metric"] != name for one in comparisons)]
        comparisons += _series(sides, terms, base.folder, new.folder, [LATENCY], rest)
    if "counters" in passes and "timing" in passes:
        counted = (replace(draft.folder, case=draft.folder.case.profiled) for draft in (base, new))
        comparisons.append(_instructions(sides, terms, *counted))
    if "cold" in passes:
        comparisons.append(_cold_start(sides, terms))
    if "energy" in passes:
        from orchestrator.analysis.verdicts.energy import compare_energy

        comparisons.append(compare_energy(sides, terms, base, new))
    explain(comparisons, base.result, new.result)
    profiled = "decode_rate" if new.folder.case.steps else "latency"
    for comparison in comparisons if "trace" in passes else ():
        if comparison["metric"] == profiled:
            from orchestrator.analysis.verdicts.layers import name_layers

            name_layers(comparison, base, new)
    return comparisons


def _series(
    sides: Sides,
    terms: Terms,
    base: CaseFolder,
    new: CaseFolder,
    of_time: Sequence[Metric],
    rest: Sequence[str],
) -> list[Comparison]:
    """One series of pairs. Its inferences' time gives `of_time`; a launch reports each of `rest` once."""
    obstacle = lookup(new.note(DESIGN_NOTE), "obstacle")
    sides = replace(sides, design="alternating") if obstacle else sides
    launches = zip(base.launches("timing"), new.launches("timing"), strict=False)
    finished = [(one, other) for one, other in launches if one.ok and other.ok]
    pairs = pooled_pairs([(one.result, other.result) for one, other in finished])
    seconds = [[launch.outcome["seconds"] for launch in pair] for pair in finished]
    spent = sum(sum(both) if obstacle else max(both) for both in seconds)
    by_sizes = bool(lookup(new.note(DESIGN_NOTE), BY_SIZES))
    ratios = PairedRatios()
    for pair in pairs:
        ratios.add(*pair)
    times, means = ratios["latency"], ratios[MEAN_LATENCY]
    as_seen = ratios.as_seen() if terms.planned_looks else []
    sequential, share = new.case.settings.launches is None, last_share(new, LAST_LOOK_NOTE)

    def estimated(metric: Metric, values: Sequence[float]) -> Estimate:
        if terms.planned_looks:
            return paired_estimate(values, terms.alphas[metric.name] * share)
        return earlier_estimate(values, terms.alphas[metric.name], sequential, by_sizes)

    def judged(metric: Metric, values: Sequence[float]) -> Comparison:
        own = replace(sides, alpha=terms.alphas[metric.name])
        if not values:
            return own.unjudged(metric)
        estimate = estimated(metric, of_metric(metric, values))
        stops_on_it = sequential and (terms.planned_looks or metric in of_time)
        advice = "raise --time-budget" if stops_on_it else "ask for more --launches"
        entry = own.judged(metric, estimate, (len(values), len(values)), advice)
        if entry["verdict"] == "inconclusive" and (factor := estimate.times_as_many(entry["threshold"])):
            # The width of an interval from so few says more of their number than of the noise.
            factor = factor if len(values) >= _FEWEST_TO_FORECAST else _USUAL_PAIRS / len(values)
            _say_how_long(entry, spent * factor, None if stops_on_it else len(values) * factor)
        return entry

    def of_times(metric: Metric) -> Comparison:
        entry = judged(metric, times)
        if not times:
            return entry
        if as_seen:
            entry = heed_what_was_seen(entry, judged(metric, as_seen), ratios.unlike_threads)
        if terms.planned_looks:
            heed_busy_device(entry, ratios.slowdown(), ratios.unlike_threads)
            if metric is LATENCY:
                show_seen_times(entry, [result for _, result in pairs])
        _heed_the_mean(entry, estimated(metric, means))
        entry["samples"] = [ratios.judged, ratios.left_out]
        return entry

    comparisons = [of_times(metric) for metric in of_time]
    comparisons[0]["warnings"] += _design_warnings(obstacle, pairs)
    return comparisons + [judged(metric_named(name), ratios[name]) for name in rest]


def _say_how_long(entry: Comparison, seconds: float, launches: float | None) -> None:
    entry["seconds_to_decide"] = seconds
    pairs = f", or {_rounded_up(launches)} launches" if launches else ""
    length = "over an hour" if seconds > _HOUR else f"about {_rounded_up(seconds)} s{pairs}"
    entry["reason"] = f"{entry['reason']}, and a decision would take {length}"


def _rounded_up(amount: float) -> int:
    """To two digits, since it is a rough guess."""
    scale = 10 ** max(len(str(math.ceil(amount))) - 2, 0)
    return int(math.ceil(amount / scale) * scale)


def _heed_the_mean(latency: Comparison, mean: Estimate) -> None:
    """The usual inference is blind to a change that slows only some inferences."""
    if latency["verdict"] != "slower" and mean.verdict(latency["threshold"]) == "slower":
        reason = f"the mean latency rose by {mean.ratio - 1:.1%}, more than the usual inference shows"
        overrule(latency, "inconclusive", f"{reason}; compare the sides' p90 and p99")


def _instructions(sides: Sides, terms: Terms, base: CaseFolder, new: CaseFolder) -> Comparison:
    from orchestrator.readings.runner_counts import per_launch

    sides = replace(sides, alpha=terms.alphas[INSTRUCTIONS.name])
    counts = [pair for pair in zip(per_launch(base), per_launch(new), strict=False) if all(pair)]
    if not counts:
        return {**sides.unjudged(INSTRUCTIONS), "verdict": "missing"}
    ratios = [after / before for before, after in counts]
    if terms.planned_looks:
        estimate = paired_estimate(ratios, sides.alpha * last_share(new, LAST_COUNT_NOTE))
    else:
        estimate = earlier_estimate(ratios, sides.alpha, sequential=False, by_sizes=False)
    advice = "threads that spin add instructions, so try --threads 1"
    before, after = (median(side) for side in zip(*counts, strict=True))
    return sides.judged(INSTRUCTIONS, estimate, (len(counts), len(counts)), advice, (before, after))


def _cold_start(sides: Sides, terms: Terms) -> Comparison:
    """The launches alternate, so nothing drifts. Three pairs would say less than their six launches do."""
    sides = replace(sides, design="alternating", alpha=terms.alphas[COLD_START.name])
    before, after = (COLD_START.per_launch(side) if side else [] for side in (sides.base, sides.new))
    if not (before and after):
        return sides.unjudged(COLD_START)
    estimate = unpaired_estimate(before, after, sides.alpha, drift=0.0, like_noise=True)
    advice = "so few launches show only a large change"
    return sides.judged(COLD_START, estimate, (len(before), len(after)), advice)


def _cores_busy_while_waiting(result: Json) -> float:
    beyond_sleeping_ns = result["waiting_cpu_ns"] - _SLEEP_AND_WAKE_NS * len(result.get("order", ""))
    return float(beyond_sleeping_ns / max(1, result["waiting_ns"]))


def _design_warnings(obstacle: str | None, pairs: LaunchPairs) -> list[Alert]:
    if obstacle and pairs:
        return [
            Warn.ALTERNATING_LAUNCHES.alert(
                f"The sides ran as alternating whole launches instead of taking turns: {obstacle}",
                "Less noise cancels this way, so a verdict may need a larger --time-budget.",
            )
        ]
    for name, results in zip(("base", "new"), zip(*pairs, strict=True), strict=False):
        cores = median(_cores_busy_while_waiting(result) for result in results)
        if cores > _BUSY_WHILE_WAITING:
            return [
                Warn.BUSY_WHILE_WAITING.alert(
                    f"The {name} side kept {cores:.2f} cores busy while it waited, which slows the other",
                    "One of its backends has a thread that does not sleep. Check with `compare`.",
                )
            ]
    return []
