"""Load time, first inference and latency, from the timing pass. The unit of statistics is the launch."""

from collections.abc import Sequence
from itertools import chain

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft
from orchestrator.statistics.intervals import median_interval
from orchestrator.statistics.summaries import mean, median, quantile

NS_PER_MS = 1e6
_ONCE_A_LAUNCH = {"load_ms": "load_ns", "first_inference_ms": "first_inference_ns"}
_LOAD_PARTS = {"program": "program_load_ns", "method": "method_load_ns"}


def analyse(draft: Draft) -> None:
    results = [launch.result for launch in draft.folder.launches("timing") if launch.ok]
    results = [result for result in results if result.get("latency_ns")]
    if not results:
        for figure in (*_ONCE_A_LAUNCH, "latency_ms"):
            draft.unmeasured(figure, "no timing launch finished")
        return
    for figure, key in _ONCE_A_LAUNCH.items():
        draft.result[figure] = _over_launches(draft, figure, [result[key] for result in results])
    for part, key in _LOAD_PARTS.items():
        if all(key in result for result in results):
            draft.result["load_ms"][part] = median(result[key] for result in results) / NS_PER_MS
    draft.result["latency_ms"] = _latency(draft, [result["latency_ns"] for result in results])
    if peaks := [result["peak_rss_bytes"] for result in results if result.get("peak_rss_bytes")]:
        draft.result["timing_peak_rss_bytes"] = {"median": round(median(peaks)), "per_launch": peaks}


def _latency(draft: Draft, launches: Sequence[Sequence[float]]) -> Json:
    ordered = [sorted(launch) for launch in launches]
    pooled = sorted(chain.from_iterable(ordered))  # only merges them
    summary = _over_launches(draft, "latency_ms", [quantile(launch, 0.5) for launch in ordered])
    if summary["median"] == 0:
        draft.warn(
            "clock_resolution",
            "An inference is shorter than one tick of the device's clock",
            "Measure a larger input or batch.",
        )
    return {
        **summary,
        "p90": quantile(pooled, 0.9) / NS_PER_MS,
        "p99": quantile(pooled, 0.99) / NS_PER_MS,
        "min": pooled[0] / NS_PER_MS,
        "max": pooled[-1] / NS_PER_MS,
        "mean": mean(pooled) / NS_PER_MS,
        "launches": len(launches),
        "samples": len(pooled),
    }


def _over_launches(draft: Draft, figure: str, nanoseconds: Sequence[float]) -> Json:
    values = [value / NS_PER_MS for value in nanoseconds]
    interval = median_interval(values)
    if interval is None:
        reason = "an interval needs two launches or more" if len(values) < 2 else "the clock did not advance"
        draft.unmeasured(f"{figure}.ci95", reason)
    return {"median": median(values), "ci95": list(interval) if interval else None, "per_launch": values}
