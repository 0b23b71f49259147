"""Every metric, once. Summaries, exports, budgets, verdicts, the history and the API loop over these."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from device_agents.errors import UsageError
from orchestrator.catalogue.figures import lookup, why_unmeasured
from orchestrator.catalogue.passes import PASSES
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.text import folded, suggestion
from orchestrator.catalogue.units import (
    BYTES,
    COUNT,
    DECIBELS,
    FACTOR,
    FINE_FACTOR,
    JOULES,
    MILLISECONDS,
    NATS,
    PER_SECOND,
    SECONDS,
    SHARE,
    TOKENS_PER_SECOND,
    WATTS,
    Unit,
)
from orchestrator.catalogue.warnings import Doubt

DEFAULT_THRESHOLD = 0.02
# The metrics that format 1 first compared. No run shares its 5% among fewer.
SMALLEST_FAMILY = 4


@dataclass(frozen=True)
class Judging:
    """How `ab` and `compare` treat a metric."""

    name: str  # `metric` in a comparison
    words: tuple[str, str] = ("faster", "slower")  # for better and for worse, as people read them
    threshold: float = DEFAULT_THRESHOLD
    floor: float = 0.0  # in the metric's unit: by default, no smaller change matters, whatever its share
    guard: bool = False  # watched only for a large change, so a plain --threshold never tightens it
    paired: bool = True  # `ab` measures it in pairs of launches
    runner_key: str | None = None  # where a launch reports it, if it does so once
    # When it moves with the device's speed. Threads that spin as they wait make a count follow the clock.
    drifts: Literal["always", "threaded", "never"] = "always"
    unit_name: str | None = None  # where a comparison spells the unit otherwise
    leads: bool = False  # its pass is run for its sake, so a comparison without it has checked too little
    scarce: bool = False  # its few launches show only a large change, so an unclear one holds nothing up


@dataclass(frozen=True)
class Metric:
    name: str  # in manifests, CSV, JUnit and the API
    title: str
    unit: Unit
    description: str
    # By pass, its dotted path in a result. The first that has a value gives the figure. A path that
    # ends in `median` has `ci95` and `per_launch` beside it.
    paths: Mapping[str, str]
    budget: str  # its key under a suite's `budgets`
    better: Literal["lower", "higher"] = "lower"
    judging: Judging | None = None
    # In the summaries: a column of every overview, of the wide ones alone, or a row under its result.
    shown_as: Literal["column", "wide column", "row"] | None = None
    heading: str | None = None  # of that column, where the title is too long
    steady: bool = True  # false for a tail, which passes any fixed threshold by chance
    pytorch_name: str | None = None  # on ExecuTorch's dashboard
    one_launch: bool = False  # it has no interval, and is not exact either
    rests_on: Doubt | None = Doubt.TIMES  # the doubt that reaches it; None for a fact of the program

    @property
    def path(self) -> str:
        """The one by which a stored budget names it."""
        return next(iter(self.paths.values()))

    @property
    def over_samples(self) -> bool:
        """It tells quality, and its interval is over the user's samples instead of launches."""
        return self.rests_on is Doubt.OUTPUTS

    @property
    def spellings(self) -> list[str]:
        judged = [self.judging.name] if self.judging else []
        return list(dict.fromkeys((self.budget, self.name, *judged)))

    def of(self, result: Result | None) -> float | None:
        values = (lookup(result, path) for path in self.paths.values())
        return next((value for value in values if value is not None), None)

    def interval(self, result: Result) -> list[float] | None:
        if self.over_samples:
            bounds: list[float] | None = lookup(result, f"quality.ci95.{self.name}")
            return bounds
        found = next((path for path in self.paths.values() if lookup(result, path) is not None), "")
        return _beside(result, found, "ci95")

    def per_launch(self, result: Result) -> list[float]:
        """Empty for a figure that a run measures once."""
        values = (_beside(result, path, "per_launch") for path in self.paths.values())
        return next(filter(None, values), [])

    def why_absent(self, result: Result) -> str:
        asked = (path for name, path in self.paths.items() if name in result["settings"]["passes"])
        return why_unmeasured(result, next(asked, self.path))

    def is_worse(self, value: float, than: float) -> bool:
        return value > than if self.better == "lower" else value < than

    def is_measured_by(self, passes: Collection[str]) -> bool:
        return any(name in passes for name in self.paths)


def _beside(result: Result, path: str, key: str) -> list[float] | None:
    group, _, last = path.rpartition(".")
    return lookup(result, f"{group}.{key}") if last == "median" else None


_SIZE_WORDS = ("smaller", "larger")

LATENCY = Metric(
    "latency_ms",
    "latency",
    MILLISECONDS,
    "Median latency, such as 12 ms.",
    {"timing": "latency_ms.median"},
    budget="latency",
    judging=Judging("latency", floor=0.002, leads=True),
    shown_as="column",
)
INSTRUCTIONS = Metric(
    "instructions",
    "instructions",
    COUNT,
    "Instructions in one inference, such as 25 M.",
    {"counters": "counters.instructions"},
    budget="instructions",
    judging=Judging(
        "instructions",
        ("fewer", "more"),
        0.05,
        10**4,
        guard=True,
        drifts="threaded",
        unit_name="instructions",
    ),
)
FIRST_TOKEN = Metric(
    "ttft_ms",
    "time to first token",
    MILLISECONDS,
    "Median time from the prompt to the first token.",
    {"generate": "generation.ttft_ms.median"},
    budget="ttft",
    judging=Judging("ttft", leads=True),
    shown_as="row",
    pytorch_name="time_to_first_token(ms)",
)
PREFILL_RATE = Metric(
    "prefill_tokens_per_s",
    "prefill rate",
    TOKENS_PER_SECOND,
    "The least median rate of prefill, such as 200 tok/s.",
    {"generate": "generation.prefill_tokens_per_s.median"},
    budget="prefill_rate",
    better="higher",
    judging=Judging("prefill_rate"),
    shown_as="row",
    pytorch_name="prefill_token_per_sec",
)
DECODE_RATE = Metric(
    "decode_tokens_per_s",
    "decode rate",
    TOKENS_PER_SECOND,
    "The least median rate of decoding, such as 20 tok/s.",
    {"generate": "generation.decode_tokens_per_s.median"},
    budget="decode_rate",
    better="higher",
    judging=Judging("decode_rate", leads=True),
    shown_as="row",
    pytorch_name="token_per_sec",
)
ENERGY = Metric(
    "joules_per_inference",
    "energy",
    JOULES,
    "Median energy above idle for an inference or a token, such as 20 mJ.",
    {"energy": "energy.joules_per_inference.median"},
    budget="energy",
    judging=Judging("energy", ("less", "more"), threshold=0.05, leads=True),
    shown_as="row",
)
MODEL_SIZE = Metric(
    "model_bytes",
    "model size",
    BYTES,
    "The .pte and its .ptd files, such as 50 MB.",
    dict.fromkeys(PASSES, "model_bytes"),
    budget="model_size",
    rests_on=None,
    judging=Judging("model_size", _SIZE_WORDS, floor=2**16, guard=True, paired=False, drifts="never"),
    shown_as="column",
    heading="Size",
)
COLD_START = Metric(
    "cold_start_ms",
    "cold start",
    MILLISECONDS,
    "Median time from starting the process, with nothing in the page cache, to the first output.",
    {"cold": "cold_start_ms.median"},
    budget="cold_start",
    judging=Judging("cold_start", threshold=0.25, floor=50.0, guard=True, scarce=True),
)


def _of_quality(
    name: str, title: str, unit: Unit, description: str, *, floor: float, threshold: float = 0.0, **more: str
) -> Metric:
    """`more` may hold its `budget`, its `heading`, and `better` where that is not `higher`."""
    falls = more.get("better") == "lower"
    budget, words = more.get("budget", name), ("lower", "higher") if falls else ("higher", "lower")
    return Metric(
        name,
        title,
        unit,
        description,
        {"quality": f"quality.{name}"},
        budget,
        better="lower" if falls else "higher",
        judging=Judging(budget, words, threshold, floor, guard=True, drifts="never"),
        shown_as="row",
        heading=more.get("heading"),
        rests_on=Doubt.OUTPUTS,
    )


SQNR = _of_quality(
    "sqnr_db",
    "SQNR",
    DECIBELS,
    "The least signal-to-noise ratio, pooled over the samples, such as 30 dB.",
    floor=3.0,
    budget="sqnr",
)
_QUALITY = (
    _of_quality(
        "agreement",
        "agreement",
        SHARE,
        "The least top-1 agreement with the reference, such as 99%.",
        floor=0.02,
    ),
    _of_quality("accuracy", "accuracy", SHARE, "The least accuracy on the samples' labels.", floor=0.02),
    SQNR,
    _of_quality(
        "cosine",
        "cosine similarity",
        FINE_FACTOR,
        "The least mean cosine similarity of an embedding to the reference's, such as 0.99.",
        floor=0.01,
        heading="Cosine",
    ),
    _of_quality(
        "perplexity",
        "perplexity",
        FINE_FACTOR,
        "A language model's perplexity on the samples.",
        floor=0.0,
        threshold=0.01,
        better="lower",
    ),
    _of_quality(
        "kl_divergence",
        "KL divergence",
        NATS,
        "A language model's mean KL divergence from the reference, in nats a token, such as 0.05.",
        floor=0.01,
        better="lower",
        heading="KL",
    ),
)
# A new one goes last, since the CSV's columns keep their places.
METRICS = (
    LATENCY,
    Metric(
        "latency_p90_ms",
        "p90 latency",
        MILLISECONDS,
        "90th percentile of latency.",
        {"timing": "latency_ms.p90"},
        budget="latency_p90",
        steady=False,
    ),
    Metric(
        "latency_p99_ms",
        "p99 latency",
        MILLISECONDS,
        "99th percentile of latency.",
        {"timing": "latency_ms.p99"},
        budget="latency_p99",
        shown_as="wide column",
        heading="p99",
        steady=False,
    ),
    Metric(
        "load_ms",
        "load",
        MILLISECONDS,
        "Median time to load the model.",
        {"timing": "load_ms.median", "generate": "generation.load_ms.median"},
        budget="load_time",
        judging=Judging("load", threshold=0.2, floor=5.0, guard=True, runner_key="load_ns"),
        shown_as="column",
    ),
    Metric(
        "first_inference_ms",
        "first inference",
        MILLISECONDS,
        "Median time of the first inference.",
        {"timing": "first_inference_ms.median"},
        budget="first_inference",
    ),
    Metric(
        "peak_rss_bytes",
        "peak RSS",
        BYTES,
        "Peak resident memory, such as 200 MB.",
        {
            "memory": "memory.peak_rss_bytes",
            "generate": "generation.peak_rss_bytes.median",
            "timing": "timing_peak_rss_bytes.median",
        },
        budget="peak_memory",
        rests_on=Doubt.MEMORY,
        judging=Judging(
            "peak_memory", _SIZE_WORDS, 0.05, 2**20, guard=True, runner_key="peak_rss_bytes", drifts="never"
        ),
        shown_as="column",
    ),
    Metric(
        "peak_heap_bytes",
        "peak heap",
        BYTES,
        "Peak of the heap.",
        {"memory": "memory.peak_heap_bytes"},
        budget="peak_heap",
        rests_on=Doubt.MEMORY,
        judging=Judging("peak_heap", _SIZE_WORDS, 0.05, 2**20, guard=True, paired=False, drifts="never"),
    ),
    Metric(
        "planned_bytes",
        "planned memory",
        BYTES,
        "The arenas of the program's memory plan.",
        {"memory": "memory.planned_bytes"},
        budget="planned_memory",
        rests_on=None,
    ),
    INSTRUCTIONS,
    Metric(
        "cycles",
        "cycles",
        COUNT,
        "Cycles in one inference.",
        {"counters": "counters.cycles"},
        budget="cycles",
    ),
    FIRST_TOKEN,
    PREFILL_RATE,
    DECODE_RATE,
    Metric(
        "between_tokens_p50_ms",
        "p50 between tokens",
        MILLISECONDS,
        "Median time from one token to the next.",
        {"generate": "generation.between_tokens_ms.p50"},
        budget="between_tokens_p50",
    ),
    Metric(
        "between_tokens_p99_ms",
        "p99 between tokens",
        MILLISECONDS,
        "99th percentile of the time from one token to the next.",
        {"generate": "generation.between_tokens_ms.p99"},
        budget="between_tokens_p99",
        steady=False,
    ),
    Metric(
        "kv_cache_bytes",
        "KV cache",
        BYTES,
        "The size of the KV cache.",
        {"generate": "generation.kv_cache_bytes"},
        budget="kv_cache",
        rests_on=None,
        shown_as="row",
    ),
    Metric(
        "real_time_factor",
        "real-time factor",
        FACTOR,
        "A speech model's median time over the length of its sound, such as 0.1.",
        {"timing": "speech.real_time_factor.median"},
        budget="real_time_factor",
        shown_as="row",
    ),
    ENERGY,
    Metric(
        "watts",
        "power",
        WATTS,
        "Power while the model runs, such as 3 W.",
        {"energy": "energy.watts"},
        budget="power",
    ),
    Metric(
        "settled_per_s",
        "settled rate",
        PER_SECOND,
        "The least rate at the end of a sustained run, such as 30/s.",
        {"sustained": "sustained.settled_per_s"},
        budget="settled_rate",
        better="higher",
        judging=Judging("settled_rate", paired=False, leads=True),
        shown_as="row",
        one_launch=True,
    ),
    Metric(
        "stability",
        "stability",
        SHARE,
        "The least share of its best rate that a sustained run keeps, such as 80%.",
        {"sustained": "sustained.stability"},
        budget="stability",
        better="higher",
        judging=Judging("stability", ("higher", "lower"), threshold=0.05, guard=True, paired=False),
        shown_as="row",
        one_launch=True,
    ),
    Metric(
        "full_speed_s",
        "time at full speed",
        SECONDS,
        "The least time before a sustained run slows, such as 2 min.",
        {"sustained": "sustained.full_speed_s"},
        budget="full_speed",
        better="higher",
        steady=False,
    ),
    Metric(
        "missed_share",
        "missed frames",
        SHARE,
        "The share of frames that miss their deadline at --rate, such as 1%.",
        {"sustained": "sustained.paced.missed_share"},
        budget="missed_frames",
        shown_as="row",
        steady=False,
        one_launch=True,
    ),
    Metric(
        "paced_latency_ms",
        "paced latency",
        MILLISECONDS,
        "Median latency at --rate, when the cores sleep between frames.",
        {"sustained": "sustained.paced.latency_ms"},
        budget="paced_latency",
        judging=Judging("paced_latency", floor=0.002, paired=False),
        shown_as="row",
        one_launch=True,
    ),
    MODEL_SIZE,
    COLD_START,
    *_QUALITY,
)


def find_metric(spelling: str) -> Metric | None:
    """By any name that a release has given it, whatever the case or the separators."""
    wanted = folded(spelling)
    for metric in METRICS:
        if wanted in map(folded, (*metric.spellings, metric.title, *metric.paths.values())):
            return metric
    return None


def metric_named(spelling: str) -> Metric:
    if metric := find_metric(spelling):
        return metric
    names = [metric.budget for metric in METRICS]
    raise UsageError(f"There is no metric {spelling!r}", suggestion(spelling, names, "metrics"))


def judged() -> list[tuple[Metric, Judging]]:
    return [(metric, metric.judging) for metric in METRICS if metric.judging]


def family_size(passes: Collection[str]) -> int:
    """Among how many intervals a comparison of such a case shares its 5%."""
    launched = (metric for metric, judging in judged() if judging.paired and not metric.over_samples)
    return max(sum(metric.is_measured_by(passes) for metric in launched), SMALLEST_FAMILY)


def measured(result: Result) -> dict[str, float]:
    """The figures that a result has, by name."""
    return {metric.name: value for metric in METRICS if (value := metric.of(result)) is not None}


def headline_metric(result: Result) -> Metric:
    """A language model goes by its rates, since what one call takes depends on how it was exported."""
    return next((one for one in (DECODE_RATE, FIRST_TOKEN) if one.of(result) is not None), LATENCY)
