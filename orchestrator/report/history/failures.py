"""Models whose newest runs failed."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from device_agents.contract import Json
from orchestrator.report.history.causes import cause, differing
from orchestrator.report.history.tracks import Measured


def failure(entries: Sequence[Measured]) -> Json | None:
    failed = list(takewhile(lambda entry: entry.result["status"] != "ok", reversed(entries)))
    if not failed:
        return None
    first, good = failed[-1], entries[-len(failed) - 1] if len(failed) < len(entries) else None
    changed = differing(good, first) if good else None
    said = None
    if good and changed is not None:
        said = cause(good, first, changed) if changed else "The model file is the one that last worked."
    return {
        "runs": len(failed),
        "since": first.run["run_id"],
        "error": failed[0].result.get("error"),
        "last_good": good.run["run_id"] if good else None,
        "changed": changed,
        "cause": said,
    }


def is_dropped(entries: Sequence[Measured], of_branch: Collection[Sequence[Measured]]) -> bool:
    """Whether the nightly has gone on without it.

    A night may be several runs, so a later run shows that only if it has a model that used to run beside
    this one on its device, or if some model has run twice since.
    """
    last = entries[-1]
    for others in of_branch:
        since = list(takewhile(lambda other: other.run["place"] > last.run["place"], reversed(others)))
        before = others[-len(since) - 1] if 0 < len(since) < len(others) else None
        ran_beside = before and before.run is last.run and before.result["device"] == last.result["device"]
        if ran_beside or len(since) > 1:
            return True
    return False
