"""The figures that are exported and followed over time. Smaller is better for each."""

from typing import NamedTuple

from device_agents.contract import Json
from orchestrator.report.figures import lookup


class Metric(NamedTuple):
    name: str
    title: str
    path: str
    unit: str

    def of(self, result: Json) -> float | None:
        value: float | None = lookup(result, self.path)
        return value


METRICS = (
    Metric("latency_ms", "latency", "latency_ms.median", "ms"),
    Metric("latency_p90_ms", "p90 latency", "latency_ms.p90", "ms"),
    Metric("latency_p99_ms", "p99 latency", "latency_ms.p99", "ms"),
    Metric("load_ms", "load", "load_ms.median", "ms"),
    Metric("first_inference_ms", "first inference", "first_inference_ms.median", "ms"),
    Metric("peak_rss_bytes", "peak RSS", "memory.peak_rss_bytes", "bytes"),
    Metric("peak_heap_bytes", "peak heap", "memory.peak_heap_bytes", "bytes"),
    Metric("planned_bytes", "planned memory", "memory.planned_bytes", "bytes"),
    Metric("instructions", "instructions", "counters.instructions", "count"),
    Metric("cycles", "cycles", "counters.cycles", "count"),
)


def measured(result: Json) -> dict[str, float]:
    """The figures that a result has, by name."""
    return {metric.name: value for metric in METRICS if (value := metric.of(result)) is not None}
