"""Takes back the verdicts on time that other work on the device could have decided."""

from collections.abc import Sequence

from device_agents.contract import Json
from orchestrator.analysis.verdicts.entry import overrule
from orchestrator.catalogue.result import Comparison
from orchestrator.catalogue.wording import change
from orchestrator.statistics.rules import CHANGED

_BUSY_SLOWDOWN = 1.25
_ADVICE = "measure again when the device is less busy"


def heed_what_was_seen(allowed: Comparison, seen: Comparison, unlike_threads: bool) -> Comparison:
    """Between unlike sides the allowance for lost time is a guess, so a verdict must stand without it."""
    if allowed["verdict"] == seen["verdict"]:
        return seen if unlike_threads else allowed
    reason = (
        f"the sides lost time to other processes in unlike ways, and the change is {change(seen['ratio'])} "
        f"as it was seen, but {change(allowed['ratio'])} by an estimate of that time; {_ADVICE}"
    )
    overrule(seen, "inconclusive", reason)
    seen.pop("seconds_to_decide", None)
    return seen


def heed_busy_device(entry: Comparison, slowdown: float, unlike_threads: bool) -> None:
    """Where lost time cannot be read, either side's time may be too long by the factor `slowdown`."""
    if slowdown < _BUSY_SLOWDOWN or not entry["ci95"]:
        return
    low, high = entry["ci95"]
    explained = entry["verdict"] in CHANGED and low / slowdown <= 1 <= high * slowdown
    # Other work widens a gap between like sides, and so hides none.
    if explained or (entry["verdict"] == "same" and unlike_threads):
        reason = (
            f"the device seems busy, since inferences took {slowdown:.1f} times as long as the quick ones, "
            f"and that can favour one side where lost time cannot be read; {_ADVICE}"
        )
        overrule(entry, "inconclusive", reason)


def show_seen_times(latency: Comparison, new_results: Sequence[Json]) -> None:
    """The base's time times the ratio can be one that no inference of the new side came near."""
    new = latency["new"]
    if not new or new["value"] is None:
        return
    fastest = min(min(result["latency_ns"]) for result in new_results) / 1e6
    slowest = max(max(result["latency_ns"]) for result in new_results) / 1e6
    if not fastest * (1 - 1e-9) <= new["value"] <= slowest * (1 + 1e-9):
        new["value"] = new.get("median")
        apart = "the times are each side's own median, and the change leaves out what disturbed them"
        latency["reason"] = f"{latency['reason']}; {apart}" if latency["reason"] else apart
