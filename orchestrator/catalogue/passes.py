"""What is known of each pass without loading it. `orchestrator.pipeline.passes` names its code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pass:
    name: str
    figures: tuple[str, ...]  # the keys that every result has for it, null where it did not run
    evidence: tuple[str, str]  # for the self-test: the figure that shows it to have worked, and its unit
    scripts: tuple[str, ...] = ()  # the report's sections, under report/assets/report
    default: bool = True
    traced: bool = False  # gives the result a trace


PASSES_BY_NAME = {
    one.name: one
    for one in (
        Pass(
            "timing",
            ("load_ms", "first_inference_ms", "latency_ms"),
            ("latency_ms.median", "ms an inference"),
            scripts=("latency.js",),
        ),
        Pass(
            "trace",
            ("trace_overhead",),
            ("trace_overhead", "times the untraced latency"),
            scripts=("operators.js",),
            traced=True,
        ),
        Pass("counters", ("counters",), ("counters.instructions", "instructions an inference")),
        Pass(
            "memory",
            ("memory",),
            ("memory.peak_heap_bytes", "bytes of heap at the peak"),
            scripts=("memory.js",),
            traced=True,
        ),
        Pass("stacks", (), ("stacks.samples", "samples"), scripts=("flame.js",), default=False),
    )
}
PASSES = tuple(PASSES_BY_NAME)
DEFAULT_PASSES = tuple(name for name, one in PASSES_BY_NAME.items() if one.default)
