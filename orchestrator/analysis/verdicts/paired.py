"""The verdicts of `orchestrate ab`, whose two sides were measured in pairs of launches."""

from dataclasses import replace

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.verdicts.answers import compare_answers, deny_wrong_winner
from orchestrator.analysis.verdicts.entry import Sides, overrule, warning
from orchestrator.analysis.verdicts.operators import name_operators
from orchestrator.analysis.verdicts.shapes import unlike_shapes
from orchestrator.catalogue.metrics import INSTRUCTIONS, LATENCY, metric_named
from orchestrator.catalogue.result import Alert, Comparison
from orchestrator.readings.cores import pooled_pairs
from orchestrator.readings.pairs import DESIGN_NOTE, MEAN_LATENCY, PairedRatios
from orchestrator.runfolder import CaseFolder
from orchestrator.statistics.rules import Estimate, alpha_each, paired_estimate
from orchestrator.statistics.summaries import median

_BUSY_WHILE_WAITING = 0.05  # of one core
_SLEEP_AND_WAKE_NS = 100_000  # CPU time allowed for each round, since sleeping is not free

LaunchPairs = list[tuple[Json, Json]]


def compare_pair(base: Draft, new: Draft, pair_count: int) -> list[Comparison]:
    """A new side whose outputs break a given tolerance is failed here."""
    case = new.folder.case
    alpha = alpha_each(pair_count, case.family_size)
    sides = Sides(base.result, new.result, "turns", case.settings.threshold, alpha)
    with new.guarded("the comparison"):
        return _compare(sides, base, new)
    return [{**sides.unjudged(LATENCY), "verdict": "missing", "reason": new.result["error"]}]


def _compare(sides: Sides, base: Draft, new: Draft) -> list[Comparison]:
    settings = new.folder.case.settings
    obstacle = (new.folder.note(DESIGN_NOTE) or {}).get("obstacle")
    sides = replace(sides, design="alternating") if obstacle else sides
    pairs = pooled_pairs(
        [
            (one.result, other.result)
            for one, other in zip(base.folder.launches("timing"), new.folder.launches("timing"), strict=False)
            if one.ok and other.ok
        ]
    )
    ratios = PairedRatios()
    for pair in pairs:
        ratios.add(*pair)

    comparisons = []
    sequential = settings.launches is None
    means = ratios.pop(MEAN_LATENCY)
    for name, values in ratios.items():
        metric = metric_named(name)
        if not values:
            comparisons.append(sides.unjudged(metric))
            continue
        advice = "raise --time-budget" if sequential and metric is LATENCY else "ask for more --launches"
        estimate = paired_estimate(values, sides.alpha, sequential)
        comparisons.append(sides.judged(metric, estimate, (len(values), len(values)), advice))
    if "counters" in settings.passes:
        comparisons.append(_instructions(sides, base.folder, new.folder))

    latency = comparisons[0]
    if means:
        _heed_the_mean(latency, paired_estimate(means, sides.alpha, sequential))
    latency["operators"] = name_operators(latency, base.result, new.result)
    latency["warnings"] += [*unlike_shapes(base.result, new.result), *_design_warnings(obstacle, pairs)]
    compare_answers(latency, base, new)
    deny_wrong_winner(comparisons, base.result, new.result)
    return comparisons


def _heed_the_mean(latency: Comparison, mean: Estimate) -> None:
    """The fastest inference of a turn is blind to a change that slows only some inferences."""
    if latency["verdict"] != "slower" and mean.verdict(latency["threshold"]) == "slower":
        reason = f"the mean latency rose by {mean.ratio - 1:.1%}, more than the fastest inferences show"
        overrule(latency, "inconclusive", f"{reason}; compare the sides' p90 and p99")


def _instructions(sides: Sides, base: CaseFolder, new: CaseFolder) -> Comparison:
    from orchestrator.readings.runner_counts import per_launch

    counts = [pair for pair in zip(per_launch(base), per_launch(new), strict=False) if all(pair)]
    if not counts:
        return {**sides.unjudged(INSTRUCTIONS), "verdict": "missing"}
    estimate = paired_estimate([after / before for before, after in counts], sides.alpha, sequential=False)
    advice = "threads that spin add instructions, so try --threads 1"
    before, after = (median(side) for side in zip(*counts, strict=True))
    return sides.judged(INSTRUCTIONS, estimate, (len(counts), len(counts)), advice, (before, after))


def _cores_busy_while_waiting(result: Json) -> float:
    beyond_sleeping_ns = result["waiting_cpu_ns"] - _SLEEP_AND_WAKE_NS * len(result.get("order", ""))
    return float(beyond_sleeping_ns / max(1, result["waiting_ns"]))


def _design_warnings(obstacle: str | None, pairs: LaunchPairs) -> list[Alert]:
    if obstacle and pairs:
        return [
            warning(
                "alternating_launches",
                f"The sides ran as alternating whole launches instead of taking turns: {obstacle}",
                "Less noise cancels this way, so a verdict may need a larger --time-budget.",
            )
        ]
    for name, results in zip(("base", "new"), zip(*pairs, strict=True), strict=False):
        cores = median(_cores_busy_while_waiting(result) for result in results)
        if cores > _BUSY_WHILE_WAITING:
            return [
                warning(
                    "busy_while_waiting",
                    f"The {name} side kept {cores:.2f} cores busy while it waited, which slows the other",
                    "One of its backends has a thread that does not sleep. Check with `compare`.",
                )
            ]
    return []
