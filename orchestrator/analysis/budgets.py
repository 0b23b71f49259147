"""Holds a result to its suite's budgets."""

from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.conditions import conditions_of, doubts
from orchestrator.catalogue.metrics import metric_named
from orchestrator.catalogue.result import Budget
from orchestrator.catalogue.warnings import Warn, entry_of
from orchestrator.catalogue.wording import words


def analyse(draft: Draft) -> None:
    draft.result["budgets"] = [_judge(draft, *budget) for budget in draft.folder.case.budgets.items()]


def _judge(draft: Draft, path: str, limit: float) -> Budget:
    metric, result = metric_named(path), draft.result
    value, interval = metric.of(result), metric.interval(result)
    broken, reason = None if value is None else metric.is_worse(value, limit), None
    # A handicap only makes a figure worse, so a budget that is met in spite of it stands.
    against = [
        code for code in doubts(metric, conditions_of(result)) if broken or not entry_of(code).handicap
    ]
    if value is None:
        reason = metric.why_absent(result).rstrip(".")
        draft.fail(
            f"The budget on {metric.title} could not be checked: {reason}. Measure it, or remove the budget."
        )
    elif against:
        broken, reason = None, f"the figure is in doubt ({', '.join(map(words, against))})"
    elif interval and len({metric.is_worse(bound, limit) for bound in interval}) == 2:
        inside = f"The {metric.title} budget of {metric.unit.show(limit)} is inside the 95% interval"
        if metric.over_samples:
            draft.warn(Warn.TOO_FEW_SAMPLES, f"{inside}: other samples may differ.", "Give more samples.")
        else:
            draft.warn(
                Warn.BUDGET_WITHIN_NOISE,
                f"{inside}: another run may differ.",
                "Raise --launches to narrow the interval, or leave the budget more room.",
            )
    return {
        "metric": path,
        "unit": metric.unit.name,
        "limit": limit,
        "value": value,
        "broken": broken,
        "reason": reason,
    }
