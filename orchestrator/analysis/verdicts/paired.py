"""The verdicts of `orchestrate ab`, whose two sides were measured in pairs of launches."""

import math
from collections.abc import Sequence
from dataclasses import replace

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.verdicts.causes import explain
from orchestrator.analysis.verdicts.entry import Sides, overrule
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import INSTRUCTIONS, LATENCY, Metric, metric_named
from orchestrator.catalogue.result import Alert, Comparison
from orchestrator.catalogue.warnings import Warn
from orchestrator.readings.cores import pooled_pairs
from orchestrator.readings.generate import SERIES, paired_steps
from orchestrator.readings.pairs import BY_SIZES, DESIGN_NOTE, MEAN_LATENCY, ONCE_A_LAUNCH, PairedRatios
from orchestrator.runfolder import CaseFolder
from orchestrator.statistics.rules import Estimate, alpha_each, paired_estimate
from orchestrator.statistics.summaries import median

_BUSY_WHILE_WAITING = 0.05  # of one core
_SLEEP_AND_WAKE_NS = 100_000  # CPU time allowed for each round, since sleeping is not free
_FEWEST_TO_FORECAST, _USUAL_PAIRS = 8, 20
_HOUR = 3600

LaunchPairs = list[tuple[Json, Json]]


def compare_pair(base: Draft, new: Draft, pair_count: int) -> list[Comparison]:
    """What the figures alone say. `evidence.weigh` then takes back what they cannot support."""
    case = new.folder.case
    alpha = alpha_each(pair_count, case.family_size)
    sides = Sides(base.result, new.result, "turns", case.settings.threshold, alpha)
    with new.guarded("the comparison"):
        return _compare(sides, base, new)
    return [{**sides.unjudged(LATENCY), "verdict": "missing", "reason": new.result["error"]}]


def _compare(sides: Sides, base: Draft, new: Draft) -> list[Comparison]:
    passes = new.folder.case.settings.passes
    generates = all(draft.result.get("generation") for draft in (base, new))
    steps = paired_steps(new.folder.case) if generates else []
    timed = "timing" in passes or not (steps or "energy" in passes)
    comparisons = []
    for step in steps:
        rest = ["load"] * (not timed) + ["peak_memory"] if step == steps[-1] else []
        comparisons += _series(sides, base.folder.at_step(step), new.folder.at_step(step), SERIES[step], rest)
    if timed:
        # Each figure is judged on the launches that give it, so a language model's peak on its generation.
        rest = [name for name in ONCE_A_LAUNCH if all(one["metric"] != name for one in comparisons)]
        comparisons += _series(sides, base.folder, new.folder, [LATENCY], rest)
    if "counters" in passes and "timing" in passes:
        counted = (replace(draft.folder, case=draft.folder.case.profiled) for draft in (base, new))
        comparisons.append(_instructions(sides, *counted))
    if "energy" in passes:
        from orchestrator.analysis.verdicts.energy import compare_energy

        comparisons.append(compare_energy(sides, base, new))
    explain(comparisons, base.result, new.result)
    profiled = "decode_rate" if new.folder.case.steps else "latency"
    for comparison in comparisons if "trace" in passes else ():
        if comparison["metric"] == profiled:
            from orchestrator.analysis.verdicts.layers import name_layers

            name_layers(comparison, base, new)
    return comparisons


def _series(
    sides: Sides, base: CaseFolder, new: CaseFolder, of_time: Sequence[Metric], rest: Sequence[str]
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
    times, means = ratios.pop("latency"), ratios.pop(MEAN_LATENCY)
    sequential = new.case.settings.launches is None

    def judged(metric: Metric, values: Sequence[float]) -> Comparison:
        if not values:
            return sides.unjudged(metric)
        values = values if metric.better == "lower" else [1 / value for value in values]
        estimate = paired_estimate(values, sides.alpha, sequential, by_sizes)
        stops_on_it = sequential and metric in of_time
        advice = "raise --time-budget" if stops_on_it else "ask for more --launches"
        entry = sides.judged(metric, estimate, (len(values), len(values)), advice)
        if entry["verdict"] == "inconclusive" and (factor := estimate.times_as_many(entry["threshold"])):
            # The width of an interval from so few says more of their number than of the noise.
            factor = factor if len(values) >= _FEWEST_TO_FORECAST else _USUAL_PAIRS / len(values)
            _say_how_long(entry, spent * factor, None if stops_on_it else len(values) * factor)
        return entry

    comparisons = [judged(metric, times) for metric in of_time]
    for comparison in comparisons if means else ():
        _heed_the_mean(comparison, paired_estimate(means, sides.alpha, sequential, by_sizes))
        comparison["samples"] = [ratios.judged, ratios.left_out]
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


def _instructions(sides: Sides, base: CaseFolder, new: CaseFolder) -> Comparison:
    from orchestrator.readings.runner_counts import per_launch

    counts = [pair for pair in zip(per_launch(base), per_launch(new), strict=False) if all(pair)]
    if not counts:
        return {**sides.unjudged(INSTRUCTIONS), "verdict": "missing"}
    estimate = paired_estimate(
        [after / before for before, after in counts], sides.alpha, sequential=False, by_sizes=False
    )
    advice = "threads that spin add instructions, so try --threads 1"
    before, after = (median(side) for side in zip(*counts, strict=True))
    return sides.judged(INSTRUCTIONS, estimate, (len(counts), len(counts)), advice, (before, after))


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
