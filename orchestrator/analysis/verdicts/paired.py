"""The verdicts of `orchestrate ab`, whose two sides were measured in pairs of launches."""

from collections.abc import Mapping

from device_agents.contract import Json
from device_agents.errors import Problem
from orchestrator.analysis.verdicts.answers import compare_answers, deny_wrong_winner
from orchestrator.analysis.verdicts.entry import Sides, warning
from orchestrator.analysis.verdicts.operators import name_operators
from orchestrator.readings.pairs import DESIGN_NOTE, MEAN_LATENCY, PairedRatios
from orchestrator.runfolder import CaseFolder, RunFolder
from orchestrator.statistics.rules import Estimate, alpha_each, paired_estimate
from orchestrator.statistics.summaries import median

_BUSY_WHILE_WAITING = 0.05  # of one core
_SLEEP_AND_WAKE_NS = 100_000  # CPU time allowed for each round, since sleeping is not free

LaunchPairs = list[tuple[Json, Json]]


def compare_pairs(run: RunFolder, results: Mapping[str, Json]) -> list[Json]:
    """`results` are by case id. A new side whose outputs break a given tolerance is failed there."""
    folders = {case.id: run.of(case) for case in run.plan.cases}
    alpha = alpha_each(len(run.plan.pairs))
    comparisons = []
    for pair in run.plan.pairs:
        base, new = results[pair.base], results[pair.new]
        try:
            comparisons += _compare(folders[pair.base], folders[pair.new], base, new, alpha)
        except (Problem, ValueError, LookupError, TypeError, FileNotFoundError) as error:
            damage = f"The raw files of the pair are damaged ({error!r}). Measure it again."
            new.update(status="failed", error=new["error"] or damage)
            sides = Sides(base, new, "turns", folders[pair.new].case.settings.threshold, alpha)
            comparisons.append({**sides.unjudged("latency"), "verdict": "missing", "reason": damage})
    return comparisons


def _compare(
    base_folder: CaseFolder, new_folder: CaseFolder, base: Json, new: Json, alpha: float
) -> list[Json]:
    settings = new_folder.case.settings
    obstacle = (new_folder.note(DESIGN_NOTE) or {}).get("obstacle")
    sides = Sides(base, new, "alternating" if obstacle else "turns", settings.threshold, alpha)
    pairs = [
        (one.result, other.result)
        for one, other in zip(base_folder.launches("timing"), new_folder.launches("timing"), strict=False)
        if one.ok and other.ok
    ]
    ratios = PairedRatios()
    for pair in pairs:
        ratios.add(*pair)

    comparisons = []
    sequential = settings.launches is None
    means = ratios.pop(MEAN_LATENCY)
    for metric, values in ratios.items():
        if not values:
            comparisons.append(sides.unjudged(metric))
            continue
        advice = "raise --time-budget" if sequential and metric == "latency" else "ask for more --launches"
        estimate = paired_estimate(values, alpha, sequential)
        comparisons.append(sides.judged(metric, estimate, (len(values), len(values)), advice))
    if "counters" in settings.passes:
        comparisons.append(_instructions(sides, base_folder, new_folder))

    latency = comparisons[0]
    if means:
        _heed_the_mean(latency, paired_estimate(means, alpha, sequential))
    latency["operators"] = name_operators(latency, base, new)
    latency["warnings"] += _design_warnings(obstacle, pairs)
    compare_answers(latency, base_folder, new_folder, base, new)
    deny_wrong_winner(comparisons, base, new)
    return comparisons


def _heed_the_mean(latency: Json, mean: Estimate) -> None:
    """The fastest inference of a turn is blind to a change that slows only some inferences."""
    if latency["verdict"] != "slower" and mean.verdict(latency["threshold"]) == "slower":
        reason = f"the mean latency rose by {mean.ratio - 1:.1%}, more than the fastest inferences show"
        latency.update(verdict="inconclusive", reason=f"{reason}; compare the sides' p90 and p99")


def _instructions(sides: Sides, base: CaseFolder, new: CaseFolder) -> Json:
    from orchestrator.readings.runner_counts import per_launch

    counts = [pair for pair in zip(per_launch(base), per_launch(new), strict=False) if all(pair)]
    if not counts:
        return {**sides.unjudged("instructions"), "verdict": "missing"}
    estimate = paired_estimate([after / before for before, after in counts], sides.alpha, sequential=False)
    advice = "threads that spin add instructions, so try --threads 1"
    entry = sides.judged("instructions", estimate, (len(counts), len(counts)), advice)
    entry["base"]["value"], entry["new"]["value"] = (median(side) for side in zip(*counts, strict=True))
    return entry


def _cores_busy_while_waiting(result: Json) -> float:
    beyond_sleeping_ns = result["waiting_cpu_ns"] - _SLEEP_AND_WAKE_NS * len(result.get("order", ""))
    return float(beyond_sleeping_ns / max(1, result["waiting_ns"]))


def _design_warnings(obstacle: str | None, pairs: LaunchPairs) -> list[Json]:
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
