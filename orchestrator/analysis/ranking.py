"""The results of one run against each other: relative latency, and the best by a metric."""

from collections import defaultdict
from collections.abc import Sequence

from orchestrator.catalogue.metrics import DEFAULT_THRESHOLD, LATENCY, Metric, metric_named
from orchestrator.catalogue.result import Document, Result
from orchestrator.catalogue.result.ranking import Best
from orchestrator.catalogue.units import BYTES
from orchestrator.statistics.intervals import Interval, median_interval, unpaired_ratio_interval

_ALPHA = 0.05
_PEAK = metric_named("peak_memory")


def rank(document: Document) -> None:
    groups: dict[object, list[Result]] = defaultdict(list)
    contests: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in document["results"]:
        result.pop("relative", None)
        if "interleaved_group" in result and result["status"] == "ok" and LATENCY.of(result):
            groups[result["interleaved_group"], _device(result), result["method"]].append(result)
        if name := result["settings"].get("best"):
            contests[_device(result), name].append(result)
    for group in (group for group in groups.values() if len(group) > 1):
        fastest = min(group, key=lambda result: _figure(LATENCY, result))
        for result in group:
            ratio, interval = _against(LATENCY, fastest, result)
            bounds = list(interval) if interval and result is not fastest else None
            result["relative"] = {"to": fastest["id"], "ratio": ratio, "ci95": bounds}
    if contests:
        document["best"] = [
            _best(device, metric_named(name), all_) for (device, name), all_ in contests.items()
        ]


def _device(result: Result) -> str:
    """A Device Farm pool stands for several phones."""
    return ", ".join(filter(None, (result["device"], result["variant"].get("phone"))))


def _against(metric: Metric, base: Result, other: Result) -> tuple[float, Interval | None]:
    """The launches of one round are neighbours in time, so their ratios leave the drift out."""
    ratio = _figure(metric, other) / _figure(metric, base)
    before, after = metric.per_launch(base), metric.per_launch(other)
    if not (before and after) or min(*before, *after) <= 0:
        return ratio, None
    took_turns = base.get("interleaved_group", "base") == other.get("interleaved_group", "other")
    if took_turns and len(before) == len(after):
        interval = median_interval([one / each for each, one in zip(before, after, strict=True)], _ALPHA)
    else:
        interval = unpaired_ratio_interval(before, after, _ALPHA)
    return ratio, interval and (min(interval[0], ratio), max(interval[1], ratio))


def _best(device: str, metric: Metric, results: Sequence[Result]) -> Best:
    excluded = {result["id"]: reason for result in results if (reason := _obstacle(metric, result))}
    eligible = [result for result in results if result["id"] not in excluded]
    winner = min(eligible, key=lambda result: _badness(metric, result), default=None)
    time = LATENCY if metric.unit is BYTES else metric
    timed = [result for result in eligible if time.of(result) is not None and _PEAK.of(result) is not None]
    places = {result["id"]: (_badness(time, result), _badness(_PEAK, result)) for result in timed}
    return {
        "device": device,
        "metric": metric.name,
        "winner": winner["id"] if winner else None,
        "ties": [
            one["id"] for one in eligible if winner and one is not winner and _ties(metric, winner, one)
        ],
        "unbeaten": [
            name
            for name, (slow, large) in places.items()
            if not any(one < slow and other < large for one, other in places.values())
        ],
        "excluded": excluded,
    }


def _obstacle(metric: Metric, result: Result) -> str | None:
    if (check := result.get("correctness")) and check["status"] == "failed":
        return "its output check failed"
    if result["status"] != "ok":
        return "its benchmark failed"
    if any(budget["broken"] for budget in result.get("budgets", ())):
        return "it breaks a budget"
    if any(warning["code"] == "non_finite_outputs" for warning in result["warnings"]):
        return "its outputs hold NaN or infinity"
    return None if metric.of(result) is not None else f"it has no {metric.title}: {metric.why_absent(result)}"


def _ties(metric: Metric, winner: Result, other: Result) -> bool:
    if not _figure(metric, winner):
        return not _figure(metric, other)
    ratio, interval = _against(metric, winner, other)
    return abs(ratio - 1) <= DEFAULT_THRESHOLD or bool(interval and interval[0] <= 1 <= interval[1])


def _figure(metric: Metric, result: Result) -> float:
    value = metric.of(result)
    assert value is not None
    return value


def _badness(metric: Metric, result: Result) -> float:
    return _figure(metric, result) * (1 if metric.better == "lower" else -1)
