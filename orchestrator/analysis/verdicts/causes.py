"""Which operators account for a change, and at which token two language models part."""

from collections import defaultdict
from collections.abc import Sequence

from orchestrator.analysis.outputs import common_start
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result import Comparison, Result
from orchestrator.catalogue.result.comparison import OperatorChange
from orchestrator.catalogue.result.trace import Profile
from orchestrator.statistics.rules import CHANGED

_MOST_NAMED = 8
_SMALLEST_PART = 0.05  # of the whole change


def explain(comparisons: Sequence[Comparison], base: Result, new: Result) -> None:
    """Adds the operators behind each change that a profile covers, and where the sides' tokens part."""
    by_metric = {comparison["metric"]: comparison for comparison in comparisons}
    if (latency := by_metric.get("latency")) and "step" not in base and "step" not in new:
        _name_operators(
            latency, base.get("profile"), new.get("profile"), lookup(latency, "base.value"), latency["ratio"]
        )
    for name, profile, tokens in (
        ("decode_rate", "profile", "step.tokens"),
        ("prefill_rate", "prefill.profile", "prefill.tokens"),
    ):
        if (rate := by_metric.get(name)) and rate["ratio"] and lookup(base, tokens) == lookup(new, tokens):
            base_ms = (lookup(base, tokens) or 0) * 1000 / lookup(rate, "base.value")
            _name_operators(rate, lookup(base, profile), lookup(new, profile), base_ms, 1 / rate["ratio"])
    before, after = base.get("generation"), new.get("generation")
    if (
        before
        and after
        and (decode := by_metric.get("decode_rate"))
        and base["hashes"]["inputs"] == new["hashes"]["inputs"]
    ):
        alike = common_start(before["token_ids"], after["token_ids"])
        shorter = min(len(before["token_ids"]), len(after["token_ids"]))
        decode["first_differing_token"] = alike if alike < shorter else None


def _name_operators(
    comparison: Comparison,
    before: Profile | None,
    after: Profile | None,
    base_ms: float | None,
    ratio: float | None,
) -> None:
    """The two traces ran at different times, so each gives only shares, and the verdict gives the scale."""
    if comparison["verdict"] not in CHANGED or not (before and after and base_ms and ratio):
        return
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
    comparison["operators"] = [row for row in changes[:_MOST_NAMED] if abs(row["change_ms"]) >= smallest]


def _by_name(profile: Profile, total_ms: float) -> tuple[dict[str, float], dict[str, float]]:
    """Each type of operator's time, and its calls."""
    times: dict[str, float] = defaultdict(float)
    calls: dict[str, float] = defaultdict(int)
    for operator in profile["by_type"]:
        times[operator["name"]] += (operator["share"] or 0.0) * total_ms
        calls[operator["name"]] += operator["calls"]
    return times, calls
