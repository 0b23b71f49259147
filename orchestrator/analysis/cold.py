"""The time to the first output with nothing in the page cache, and where it went."""

from typing import Final, cast

from orchestrator.analysis.draft import Draft
from orchestrator.analysis.timing import NS_PER_MS, over_launches
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result.timing import ColdStart
from orchestrator.statistics.summaries import mean

_FIGURE: Final = "cold_start_ms"
_PARTS: Final = ("starting", "reading", "preparing", "first_inference")


def analyse(draft: Draft) -> None:
    results = [launch.result for launch in draft.folder.launches("cold") if launch.ok]
    starts = [result for result in results if "obstacle" not in result]
    if not starts:
        if results:
            draft.unmeasured(_FIGURE, results[0]["obstacle"])
        elif lookup(draft.result, "device_info.platform") in ("macos", "ios"):
            draft.unmeasured(_FIGURE, "ptebench cannot drop a file's pages on Apple systems")
        return

    totals = [sum(start[f"{part}_ns"] for part in _PARTS) / NS_PER_MS for start in starts]
    cold = draft.result[_FIGURE] = cast(ColdStart, over_launches(draft, _FIGURE, totals))
    # Each part's own median would not add up to the whole's.
    order = sorted(range(len(starts)), key=totals.__getitem__)
    middle = [starts[order[place]] for place in ((len(order) - 1) // 2, len(order) // 2)]
    for part in _PARTS:
        cold[part] = mean([start[f"{part}_ns"] for start in middle]) / NS_PER_MS
    cold["bytes_read"] = round(mean([start["bytes_read"] for start in middle])) or None
    if cold["bytes_read"] is None:
        draft.unmeasured(f"{_FIGURE}.bytes_read", "the system does not count what a process reads from there")
