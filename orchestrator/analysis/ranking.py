"""The results of one run against each other: relative latency, and the best by a metric."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from orchestrator.catalogue.conditions import conditions_of, doubts
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import DEFAULT_THRESHOLD, Metric, headline_metric, metric_named
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.result import Document, Result
from orchestrator.catalogue.result.ranking import Best
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.catalogue.warnings import Doubt, Warn, casting, entry_of
from orchestrator.catalogue.wording import words
from orchestrator.statistics.intervals import Interval, median_interval, unpaired_ratio_interval

_ALPHA = 0.05
_PEAK = metric_named("peak_memory")


def rank(document: Document) -> None:
    groups: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    contests: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in document["results"]:
        result.pop("relative", None)
        metric = headline_metric(result)
        if "interleaved_group" in result and result["status"] == "ok" and metric.of(result):
            groups[metric.name, result["interleaved_group"], _device(result), _work(metric, result)].append(
                result
            )
        if name := result["settings"].get("best"):
            contests[_device(result), name].append(result)
    for group in (group for group in groups.values() if len(group) > 1):
        _relate(headline_metric(group[0]), group)
    if contests:
        document["best"] = [
            best
            for (device, name), all_ in contests.items()
            for best in _winners(device, metric_named(name), all_)
        ]


def _relate(metric: Metric, group: Sequence[Result]) -> None:
    """As a ratio of times, also where the metric is a rate."""
    fastest = min(group, key=lambda result: _badness(metric, result))
    for result in group:
        sides = (fastest, result) if metric.better == "lower" else (result, fastest)
        ratio, interval = _against(metric, *sides)
        bounds = list(interval) if interval and result is not fastest else None
        result["relative"] = {"to": fastest["id"], "metric": metric.name, "ratio": ratio, "ci95": bounds}


def _device(result: Result) -> str:
    """A Device Farm pool stands for several phones."""
    return ", ".join(filter(None, (result["device"], result["variant"].get("phone"))))


def _work(metric: Metric, result: Result) -> str:
    """In words. Only results that did the same work are ranked, or related to each other."""
    method = "" if result["method"] == "forward" else result["method"]
    if metric.rests_on is None:
        return method
    if metric.over_samples:
        given = PurePath(result["settings"].get("samples") or "").name
        return " on ".join(filter(None, (method, f"{lookup(result, 'quality.samples')} samples of {given}")))
    if (generation := result.get("generation")) and list(metric.paths) != ["timing"]:
        tokens = f"{generation['prompt_tokens']} prompt and {len(generation['token_ids'])} generated tokens"
        return tokens + f" at depth {generation['depth']}" * bool(generation["depth"])
    # A model that also takes a mask does no other work than one that does not.
    shapes = show_shapes(dict.fromkeys(map(tuple, conditions_of(result)["chosen"]["shapes"])))
    return " on ".join(filter(None, (method, shapes)))


def _winners(device: str, metric: Metric, results: Sequence[Result]) -> list[Best]:
    """One for each kind of work. A result with no figure has done none, and is told with the first."""
    by_work: dict[str, list[Result]] = defaultdict(list)
    for result in (result for result in results if metric.of(result) is not None):
        by_work[_work(metric, result)].append(result)
    if len(by_work) < 2:
        return [_best(device, metric, results)]
    found = [_best(device, metric, group, work) for work, group in by_work.items()]
    idle = _best(device, metric, [result for result in results if metric.of(result) is None])
    found[0]["excluded"] |= idle["excluded"]
    return found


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


def _best(device: str, metric: Metric, results: Sequence[Result], work: str | None = None) -> Best:
    """With `work`, other results did other work, so one that is alone here has beaten nothing."""
    excluded = {result["id"]: reason for result in results if (reason := _obstacle(metric, result))}
    if work is not None and len(results) == 1:
        excluded.setdefault(results[0]["id"], "no other result did the same work")
    eligible = [result for result in results if result["id"] not in excluded]
    winner = min(eligible, key=lambda result: _badness(metric, result), default=None)
    if winner and (
        unfair := {one["id"]: why for one in eligible if (why := _held_back(metric, one, winner))}
    ):
        # Without its handicap, such a result might have won.
        excluded |= {result["id"]: unfair.get(result["id"], "a rival was held back") for result in eligible}
        winner, eligible = None, []
    time = headline_metric(winner) if winner and metric.rests_on is not Doubt.TIMES else metric
    timed = [result for result in eligible if time.of(result) is not None and _PEAK.of(result) is not None]
    places = {result["id"]: (_badness(time, result), _badness(_PEAK, result)) for result in timed}
    return {
        "device": device,
        "metric": metric.name,
        "work": work,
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
    if any(budget["broken"] is None for budget in result.get("budgets", ())):
        return "one of its budgets was not judged"
    if Warn.NON_FINITE_OUTPUTS.is_in(result["warnings"]):
        return "its outputs hold NaN or infinity"
    spoiling = [code for code in doubts(metric, conditions_of(result)) if not entry_of(code).handicap]
    if codes := [alert["code"] for alert in casting(Doubt.OUTPUTS, result["warnings"])] + spoiling:
        return f"it is in doubt ({', '.join(map(words, codes))})"
    return None if metric.of(result) is not None else f"it has no {metric.title}: {metric.why_absent(result)}"


def _held_back(metric: Metric, result: Result, winner: Result) -> str | None:
    """Taking turns cancels what the device did to both."""
    in_turns = result.get("interleaved_group", "one") == winner.get("interleaved_group", "other")
    in_turns &= any(PASSES_BY_NAME[name].interleaved for name in metric.paths)
    own = set(doubts(metric, conditions_of(result))) - set(doubts(metric, conditions_of(winner)))
    codes = sorted(code for code in own if not (in_turns and entry_of(code).of_device))
    return f"it alone was held back ({', '.join(map(words, codes))})" if codes else None


def _ties(metric: Metric, winner: Result, other: Result) -> bool:
    if metric.over_samples:
        return _is_within_reach(metric, winner, other)
    if not _figure(metric, winner):
        return not _figure(metric, other)
    ratio, interval = _against(metric, winner, other)
    return abs(ratio - 1) <= DEFAULT_THRESHOLD or bool(interval and interval[0] <= 1 <= interval[1])


def _is_within_reach(metric: Metric, winner: Result, other: Result) -> bool:
    """Perplexity's interval is mostly the text's, which both share, so it goes by its threshold."""
    best, value = _figure(metric, winner), _figure(metric, other)
    if metric.judging and metric.judging.threshold:
        return abs(value - best) <= metric.judging.threshold * best
    first, second = (metric.interval(one) for one in (winner, other))
    return not (first and second) or (first[0] <= second[1] and second[0] <= first[1])


def _figure(metric: Metric, result: Result) -> float:
    value = metric.of(result)
    assert value is not None
    return value


def _badness(metric: Metric, result: Result) -> float:
    return _figure(metric, result) * (1 if metric.better == "lower" else -1)
