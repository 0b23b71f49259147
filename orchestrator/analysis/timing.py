"""Load time, first inference and latency, from the timing pass. The unit of statistics is the launch."""

from collections.abc import Sequence
from itertools import chain
from typing import cast

from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.result.common import OverLaunches
from orchestrator.catalogue.result.timing import Latency, Load
from orchestrator.catalogue.warnings import Warn
from orchestrator.readings.cores import pooled_launches
from orchestrator.statistics.intervals import median_interval
from orchestrator.statistics.summaries import mean, median, quantile

NS_PER_MS = 1e6


def analyse(draft: Draft) -> None:
    results = [launch.result for launch in pooled_launches(draft.folder)]
    if not results:
        for figure in PASSES_BY_NAME["timing"].figures:
            draft.unmeasured(figure, "no timing launch finished")
        return
    draft.result["threads"], draft.result["cpus"] = results[0].get("threads"), results[0].get("cpus")

    def milliseconds(key: str) -> list[float]:
        return [result[key] / NS_PER_MS for result in results]

    load = cast(Load, over_launches(draft, "load_ms", milliseconds("load_ns")))
    if all("program_load_ns" in result for result in results):
        load["program"] = median(result["program_load_ns"] for result in results) / NS_PER_MS
        load["method"] = median(result["method_load_ns"] for result in results) / NS_PER_MS
    draft.result["load_ms"] = load
    draft.result["first_inference_ms"] = over_launches(
        draft, "first_inference_ms", milliseconds("first_inference_ns")
    )
    draft.result["latency_ms"] = _latency(draft, [result["latency_ns"] for result in results])
    if peaks := [result["peak_rss_bytes"] for result in results if result.get("peak_rss_bytes")]:
        draft.result["timing_peak_rss_bytes"] = {"median": round(median(peaks)), "per_launch": peaks}


def _latency(draft: Draft, launches: Sequence[Sequence[float]]) -> Latency:
    ordered = [sorted(launch) for launch in launches]
    pooled = sorted(chain.from_iterable(ordered))  # only merges them
    summary = over_launches(draft, "latency_ms", [quantile(launch, 0.5) / NS_PER_MS for launch in ordered])
    if summary["median"] == 0:
        draft.warn(
            Warn.CLOCK_RESOLUTION,
            "An inference is shorter than one tick of the device's clock",
            "Measure a larger input or batch.",
        )
    return {
        "median": summary["median"],
        "ci95": summary["ci95"],
        "per_launch": summary["per_launch"],
        "p90": quantile(pooled, 0.9) / NS_PER_MS,
        "p99": quantile(pooled, 0.99) / NS_PER_MS,
        "min": pooled[0] / NS_PER_MS,
        "max": pooled[-1] / NS_PER_MS,
        "mean": mean(pooled) / NS_PER_MS,
        "launches": len(launches),
        "samples": len(pooled),
    }


def over_launches(draft: Draft, figure: str, values: list[float]) -> OverLaunches:
    interval = median_interval(values)
    if interval is None:
        reason = "an interval needs two launches or more" if len(values) < 2 else "the clock did not advance"
        draft.unmeasured(f"{figure}.ci95", reason)
    return {"median": median(values), "ci95": list(interval) if interval else None, "per_launch": values}
