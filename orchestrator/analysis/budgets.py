"""Holds a result to its suite's budgets."""

from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.metrics import metric_named
from orchestrator.catalogue.result import Budget


def analyse(draft: Draft) -> None:
    draft.result["budgets"] = [_judge(draft, *budget) for budget in draft.folder.case.budgets.items()]


def _judge(draft: Draft, path: str, limit: float) -> Budget:
    metric, result = metric_named(path), draft.result
    value, interval = metric.of(result), metric.interval(result)
    if value is None:
        reason = metric.why_absent(result).rstrip(".")
        draft.fail(
            f"The budget on {metric.title} could not be checked: {reason}. Measure it, or remove the budget."
        )
    elif interval and len({metric.is_worse(bound, limit) for bound in interval}) == 2:
        draft.warn(
            "budget_within_noise",
            f"The {metric.title} budget of {metric.unit.show(limit)} is inside the 95% interval: "
            "another run may differ.",
            "Raise --launches to narrow the interval, or leave the budget more room.",
        )
    broken = None if value is None else metric.is_worse(value, limit)
    return {"metric": path, "unit": metric.unit.name, "limit": limit, "value": value, "broken": broken}
