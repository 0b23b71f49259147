"""The figures that a suite can set a limit on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    metric: str  # its dotted path in a result
    unit: str
    passes: tuple[str, ...]  # any one of them measures it
    description: str


BUDGETS = {
    "latency": Budget("latency_ms.median", "milliseconds", ("timing",), "Median latency, such as 12 ms."),
    "latency_p90": Budget("latency_ms.p90", "milliseconds", ("timing",), "90th percentile of latency."),
    "latency_p99": Budget("latency_ms.p99", "milliseconds", ("timing",), "99th percentile of latency."),
    "load_time": Budget("load_ms.median", "milliseconds", ("timing",), "Median time to load the model."),
    "first_inference": Budget(
        "first_inference_ms.median", "milliseconds", ("timing",), "Median time of the first inference."
    ),
    "peak_memory": Budget(
        "memory.peak_rss_bytes", "bytes", ("timing", "memory"), "Peak resident memory, such as 200 MB."
    ),
    "peak_heap": Budget("memory.peak_heap_bytes", "bytes", ("memory",), "Peak of the heap."),
}
