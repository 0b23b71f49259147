"""Takes back the verdicts that the evidence does not support, for `ab` and `compare` alike."""

from collections.abc import Sequence

from orchestrator.analysis.verdicts.entry import overrule
from orchestrator.catalogue.conditions import basis, conditions_of, doubts, mismatch
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import Metric, metric_named
from orchestrator.catalogue.result import Alert, Comparison, Result
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.catalogue.thresholds import Asked, is_named
from orchestrator.catalogue.warnings import Warn, casting, entry_of
from orchestrator.catalogue.wording import words

_OF_ONE_CALL = ("latency", "instructions")


def weigh(comparisons: Sequence[Comparison], base: Result, new: Result, thresholds: Asked) -> None:
    """Takes one pair's comparisons, and marks those without which the pair was not checked."""
    shapes = [conditions_of(side)["chosen"]["shapes"] for side in (base, new)]
    unlike_calls = all(shapes) and shapes[0] != shapes[1]
    generates = all(side.get("generation") for side in (base, new))
    if unlike_calls and not generates:
        comparisons[0]["warnings"].insert(0, _unlike_shapes(*shapes))
    for one in comparisons:
        metric = metric_named(one["metric"])
        if metric.over_samples:  # nothing that the device did moves it, and wrong outputs are its subject
            continue
        leads = bool(metric.judging and metric.judging.leads) and _has_work_for(metric, new)
        one["required"] = leads or is_named(thresholds, metric)
        if generates and one["metric"] == "latency":
            one["required"] = is_named(thresholds, metric)
            if unlike_calls:
                before, after = map(show_shapes, shapes)
                _withhold(
                    one, f"one call takes {before} on the base side and {after} on the new", one["required"]
                )
        if one["verdict"] != "missing":
            required = one["required"]
            _heed_conditions(one, metric, base, new, comparisons)
            one["required"] = required if metric.judging and metric.judging.scarce else one["required"]
    _deny_wrong_winner(comparisons, new)


def _has_work_for(metric: Metric, result: Result) -> bool:
    """Only a language model that generates several tokens has a rate of decoding."""
    if not metric.is_measured_by(result["settings"]["passes"]):
        return False
    return metric.budget != "decode_rate" or len(lookup(result, "generation.token_ids") or "..") > 1


def _heed_conditions(
    one: Comparison, metric: Metric, base: Result, new: Result, pair: Sequence[Comparison]
) -> None:
    before, after = conditions_of(base), conditions_of(new)
    paired = one["design"] != "unpaired"
    of_pair = casting(basis(metric, before, after), (alert for each in pair for alert in each["warnings"]))
    had = [set(doubts(metric, side)) for side in (before, after)]
    # Turns cancel whatever the device did to both sides, even if only one side's readings showed it.
    only_base, only_new = (
        sorted(code for code in own - other if not (paired and entry_of(code).of_device))
        for own, other in (had, had[::-1])
    )
    codes = {*had[0], *had[1], *(alert["code"] for alert in of_pair)}
    if base["status"] != "ok":
        _withhold(one, "the base's benchmark failed")
    elif not paired and (unlike := mismatch(metric, before, after)):
        _withhold(one, f"the runs differ in {unlike}, which nobody chose; measure the base again")
    elif spoiling := sorted(code for code in codes if not entry_of(code).handicap):
        _withhold(one, f"the figures are in doubt ({_listed(spoiling)})")
    elif only_base:
        _withhold(one, f"only the base was held back ({_listed(only_base)}), which can hide a regression")
    elif only_new and one["verdict"] == "slower":
        _withhold(one, f"only the new side was held back ({_listed(only_new)}), which can explain the change")
    elif only_new:
        overrule(
            one,
            "inconclusive",
            f"only the new side was held back ({_listed(only_new)}), and it is not shown to be worse",
        )


def _withhold(comparison: Comparison, reason: str, required: bool = True) -> None:
    """A ratio that means nothing is not shown either, nor what would explain it."""
    overrule(comparison, "missing", reason)
    comparison["ratio"], comparison["ci95"], comparison["required"] = None, None, required
    comparison.pop("modules", None)
    comparison.pop("seconds_to_decide", None)
    if comparison.get("operators"):
        comparison["operators"] = []
    if (side := comparison["new"]) and "median" in side:
        side["value"] = side["median"]


def _deny_wrong_winner(comparisons: Sequence[Comparison], new: Result) -> None:
    if any(lookup(one, "outputs.turned_non_finite") for one in comparisons):
        fault = "its outputs hold NaN or infinity, and the base's do not"
    elif new["status"] != "ok":
        fault = "its benchmark failed"
    else:
        return
    for comparison in comparisons:
        if comparison["verdict"] == "faster":
            overrule(comparison, "inconclusive", f"the new side would have won, but {fault}")


def _unlike_shapes(before: Sequence[Sequence[int]], after: Sequence[Sequence[int]]) -> Alert:
    base, new = ([f"[{','.join(map(str, shape))}]" for shape in side] for side in (before, after))
    if len(base) == len(new):
        changes = ", ".join(f"{one} -> {other}" for one, other in zip(base, new, strict=True) if one != other)
    else:
        changes = f"{' '.join(base)} -> {' '.join(new)}"
    remedy = "If that is not the change under test, export both for one size, or give both the same --inputs."
    return Warn.UNLIKE_SHAPES.alert(f"The sides' inputs have unlike shapes: {changes}", remedy)


def _listed(codes: Sequence[str]) -> str:
    return ", ".join(map(words, codes))
