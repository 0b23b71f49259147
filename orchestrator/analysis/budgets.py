"""Holds a result to its suite's budgets."""

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft

# Where the memory pass did not run, the timing launches give the same figure.
_STAND_INS = {"memory.peak_rss_bytes": "timing_peak_rss_bytes.median"}


def analyse(draft: Draft) -> None:
    draft.result["budgets"] = [_judge(draft, *budget) for budget in draft.folder.case.budgets.items()]


def _judge(draft: Draft, metric: str, limit: float) -> Json:
    value = _figure(draft.result, metric)
    if value is None and metric in _STAND_INS:
        value = _figure(draft.result, _STAND_INS[metric])
    budget = {"metric": metric, "unit": "bytes" if metric.endswith("bytes") else "ms", "limit": limit}
    if value is None:
        reasons = draft.result["unmeasured"]
        reason = reasons.get(metric) or reasons.get(metric.partition(".")[0]) or "it was not measured"
        draft.fail(
            f"The budget on {metric} could not be checked: {reason}. Measure it, or remove the budget."
        )
        return {**budget, "value": None, "broken": None}
    interval = draft.result["latency_ms"]["ci95"] if metric == "latency_ms.median" else None
    if interval and interval[0] <= limit < interval[1]:
        draft.warn(
            "budget_within_noise",
            f"The latency budget of {limit:g} ms is inside the 95% interval: another run may differ.",
            "Raise --launches to narrow the interval, or leave the budget more room.",
        )
    return {**budget, "value": value, "broken": value > limit}


def _figure(result: Json, metric: str) -> float | None:
    group, _, name = metric.partition(".")
    value: float | None = (result.get(group) or {}).get(name)
    return value
