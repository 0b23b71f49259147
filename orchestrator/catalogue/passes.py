"""What is known of each pass without loading it. Its code is in modules of its own name."""

from dataclasses import dataclass

STEPS = ("prefill", "decode")
# What every pair gets beside its passes: outputs of both sides on the same inputs.
SAME_INPUTS = "same_inputs"


@dataclass(frozen=True)
class Pass:
    name: str
    figures: tuple[str, ...]  # the keys that every result has for it, null where it did not run
    evidence: tuple[str, str]  # for the self-test: the figure that shows it to have worked, and its unit
    scripts: tuple[str, ...] = ()  # the report's sections, under report/assets/report
    has_section: bool = True  # in the terminal's summary
    default: bool = True
    traced: bool = False  # gives the result a trace
    paired: bool = False  # `ab` measures both sides of it at once
    interleaved: bool = False  # a device's cases take turns at its launches, so that drift falls on all alike
    steps: tuple[str, ...] = ()  # those of a language model that it measures, in place of one call
    for_language_models: bool = False  # it runs on no other model, and is a default for those
    needs_samples: bool = False  # it runs exactly when there are some


PASSES_BY_NAME = {
    one.name: one
    for one in (
        Pass(
            "timing",
            ("load_ms", "first_inference_ms", "latency_ms"),
            ("latency_ms.median", "ms an inference"),
            scripts=("latency.js",),
            interleaved=True,
            paired=True,
        ),
        Pass(
            "generate",
            (),
            ("generation.decode_tokens_per_s.median", "tokens a second"),
            scripts=("generate.js",),
            interleaved=True,
            default=False,
            paired=True,
            for_language_models=True,
        ),
        Pass(
            "trace",
            ("trace_overhead",),
            ("trace_overhead", "times the untraced latency"),
            scripts=("processors.js", "layers.js", "operators.js"),
            traced=True,
            steps=STEPS,
        ),
        Pass("counters", ("counters",), ("counters.instructions", "instructions an inference"), steps=STEPS),
        Pass(
            "memory",
            ("memory",),
            ("memory.peak_heap_bytes", "bytes of heap at the peak"),
            scripts=("memory.js",),
            traced=True,
            steps=STEPS,
        ),
        Pass(
            "cold",
            ("cold_start_ms",),
            ("cold_start_ms.median", "ms to the first output"),
            interleaved=True,
            paired=True,
        ),
        Pass(
            "quality",
            (),
            ("quality.samples", "samples"),
            scripts=("quality.js",),
            default=False,
            paired=True,
            needs_samples=True,
        ),
        Pass(
            "stacks",
            (),
            ("stacks.samples", "samples"),
            scripts=("flame.js",),
            has_section=False,
            default=False,
            steps=("decode",),
        ),
        Pass(
            "energy",
            (),
            ("energy.joules_per_inference.median", "joules an inference"),
            scripts=("energy.js",),
            default=False,
            paired=True,
        ),
        # Last, because it leaves the device hot.
        Pass(
            "sustained",
            (),
            ("sustained.stability", "of the best rate at the end"),
            scripts=("sustained.js",),
            default=False,
            traced=True,
        ),
    )
}
PASSES = tuple(PASSES_BY_NAME)
DEFAULT_PASSES = tuple(name for name, one in PASSES_BY_NAME.items() if one.default)
LANGUAGE_PASSES = tuple(name for name, one in PASSES_BY_NAME.items() if one.for_language_models)
