"""Which operators account for a change in latency."""

from collections import defaultdict

from orchestrator.catalogue.result import Comparison, Result
from orchestrator.catalogue.result.comparison import OperatorChange
from orchestrator.catalogue.result.profile import Profile
from orchestrator.statistics.rules import CHANGED

_MOST_NAMED = 8
_SMALLEST_PART = 0.05  # of the whole change


def name_operators(latency: Comparison, base: Result, new: Result) -> list[OperatorChange]:
    """The two traces ran at different times, so each gives only shares, and the verdict gives the scale."""
    before, after = base.get("profile"), new.get("profile")
    base_ms, ratio = base["latency_ms"]["median"], latency["ratio"]
    if latency["verdict"] not in CHANGED or not (before and after and base_ms and ratio):
        return []
    new_ms = base_ms * ratio
    (base_times, base_calls), (new_times, new_calls) = _by_name(before, base_ms), _by_name(after, new_ms)
    changes: list[OperatorChange] = [
        {
            "name": name,
            "base_ms": base_times[name],
            "new_ms": new_times[name],
            "base_calls": base_calls[name],
            "new_calls": new_calls[name],
            "change_ms": new_times[name] - base_times[name],
        }
        for name in {**base_times, **new_times}
    ]
    changes.sort(key=lambda row: -abs(row["change_ms"]))
    smallest = _SMALLEST_PART * abs(new_ms - base_ms)
    return [row for row in changes[:_MOST_NAMED] if abs(row["change_ms"]) >= smallest]


def _by_name(profile: Profile, total_ms: float) -> tuple[dict[str, float], dict[str, float]]:
    """Each type of operator's time, and its calls."""
    times: dict[str, float] = defaultdict(float)
    calls: dict[str, float] = defaultdict(int)
    for operator in profile["by_type"]:
        times[operator["name"]] += (operator["share"] or 0.0) * total_ms
        calls[operator["name"]] += operator["calls"]
    return times, calls
