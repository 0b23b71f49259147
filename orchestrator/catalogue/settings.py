"""How one model is measured. A setting is one field: its flag, suite key, schema and sweep come from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

from orchestrator.catalogue.passes import DEFAULT_PASSES, PASSES

DEFAULT_EXECUTORCH = "1.6.0"
APP_SETTINGS = ("load_mode", "weight_cache", "pool_spin")  # where they are unset, `like` decides them
NO_APP = "none"  # the `like` of a stored plan that has no such key
Schema = Mapping[str, Any]
Group = Literal[
    "measuring",
    "language models",
    "the runner",
    "inputs and outputs",
    "the comparison",
    "ranking",
    "exporting",
]
_T = TypeVar("_T")
_WEEK = 7 * 24 * 3600


@dataclass(frozen=True)
class Setting:
    schema: Schema  # what it takes, as JSON Schema
    metavar: str | None  # None for a switch
    help: str
    group: Group = "measuring"
    passes: tuple[str, ...] = ()  # it has no effect without one of these
    refine: Callable[[Any], Any] | None = None  # checks what the schema cannot, and gives the stored value
    sweeps: bool = False  # takes several values, with a result for each
    repeats: bool = False  # its flag may be given several times, and the texts add up
    by_side: bool = False  # `ab` has --base-FLAG and --new-FLAG
    alias: str | None = None  # another key for it in a suite

    @property
    def one_value(self) -> Schema:
        item: Schema = self.schema.get("items", self.schema)
        return item

    @property
    def description(self) -> str:
        return f"{self.help[0].upper()}{self.help[1:]}."


def several(items: Schema, description: str = "") -> Schema:
    described = {"description": description} if description else {}
    return {"type": "array", "items": items, "minItems": 1, **described}


def _field(default: _T, setting: Setting) -> _T:
    return field(default=default, metadata={"setting": setting})


def _count(minimum: int, maximum: int) -> Schema:
    return {"type": "integer", "minimum": minimum, "maximum": maximum}


def _seconds(lower_bound: str = "exclusiveMinimum") -> Schema:
    return {"type": "number", "format": "seconds", lower_bound: 0, "maximum": _WEEK}


def _choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


_TEXT: Schema = {"type": "string"}
_PATH: Schema = {"type": "string", "format": "path"}
_SWITCH: Schema = {"type": "boolean"}
_MOST_TOKENS = 10_000_000
_TOLERANCE: Schema = {"type": "number", "minimum": 0}


def _in_order(passes: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in PASSES if name in passes)


def _cpus(parts: Sequence[str]) -> tuple[str, ...]:
    """A comma joins numbered cores into one set, so a slash stands between two sets."""
    from device_agents.state.topology import parse_cpu_list

    sets = []
    for text in ",".join(parts).casefold().replace(" ", "").split("/"):
        if set(kinds := text.split(",")) <= {"big", "little"}:
            sets += kinds
        else:
            parse_cpu_list(text)
            sets.append(text)
    return tuple(dict.fromkeys(sets))


def _metric(spelling: str) -> str:
    from orchestrator.catalogue.metrics import metric_named

    return metric_named(spelling).name


def _events(names: Sequence[str]) -> tuple[str, ...]:
    from orchestrator.catalogue.events import check_events

    return check_events(names)


def _token_ids(text: Sequence[str]) -> tuple[int, ...]:
    from orchestrator.catalogue.quantities import parse_integer

    return tuple(parse_integer(word) for word in " ".join(text).replace(",", " ").strip("[]").split())


def _generating(schema: Schema, metavar: str, summary: str, **more: Any) -> Setting:
    return Setting(schema, metavar, summary, "language models", passes=("generate",), **more)


def _thresholds(texts: Sequence[str]) -> object:
    from orchestrator.catalogue.thresholds import read_thresholds

    return read_thresholds(texts)


@dataclass(frozen=True)
class Settings:
    """`None` leaves the choice to the time budget, the device or the pass."""

    passes: tuple[str, ...] = _field(
        DEFAULT_PASSES,
        Setting(
            several(_choice(*PASSES)),
            "a,b",
            f"what to measure, of {', '.join(PASSES)} "
            "(default: all but stacks, energy and sustained; generate only for a language model, and quality "
            "only with --samples)",
            refine=_in_order,
        ),
    )
    like: str | None = _field(
        None,
        Setting(
            _choice("android", "apple", "linux"),
            "android|apple|linux",
            "load and run the model as an app does there (default: the device's platform)",
            by_side=True,
        ),
    )
    threads: int | None = _field(
        None,
        Setting(
            _count(1, 1024), "N", "the size of the thread pool (default: an app's)", sweeps=True, by_side=True
        ),
    )
    cpus: str | None = _field(
        None,
        Setting(
            several({"type": "string", "format": "unsplit"}),
            "big|little|LIST",
            "the cores to run on: big, little, or a list such as 0,4-7; big,little or 0-3/4-7 tries each",
            refine=_cpus,
            sweeps=True,
        ),
    )
    launches: int | None = _field(
        None, Setting(_count(1, 100_000), "N", "fresh processes to time (default: by the time budget)")
    )
    iterations: int | None = _field(
        None,
        Setting(_count(1, 10_000_000), "N", "timed inferences in each launch (default: by the time budget)"),
    )
    warmup: int | None = _field(
        None,
        Setting(_count(0, 10_000_000), "N", "untimed inferences before them (default: by the time budget)"),
    )
    time_budget: float | None = _field(
        None, Setting(_seconds(), "S", "seconds to spend on timing each model, or on a verdict")
    )
    timeout: float = _field(600.0, Setting(_seconds(), "S", "the longest time for one launch (default: 600)"))
    seed: int = _field(
        0, Setting(_count(0, 2**32 - 1), "N", "the seed of the generated inputs and of the order of turns")
    )
    load_mode: str | None = _field(
        None,
        Setting(
            _choice("read", "mmap"),
            "read|mmap",
            "read the model into memory, or map it (default: read, but mmap for a language model)",
            sweeps=True,
            by_side=True,
        ),
    )
    weight_cache: str | None = _field(
        None,
        Setting(
            _choice("on", "off"),
            "on|off",
            "whether XNNPACK packs shared weights only once (default: on, but off like linux)",
            "the runner",
            by_side=True,
        ),
    )
    pool_spin: str | None = _field(
        None,
        Setting(
            _choice("short", "long"),
            "short|long",
            "how long an idle thread spins before it sleeps (default: long like android, else short)",
            "the runner",
            by_side=True,
        ),
    )
    executorch: str = _field(
        DEFAULT_EXECUTORCH,
        Setting(
            _TEXT,
            "VERSION",
            f"the runtime to build against (default: {DEFAULT_EXECUTORCH})",
            "the runner",
            by_side=True,
        ),
    )
    runner: str | None = _field(
        None,
        Setting(
            _PATH,
            "PATH",
            "a bundle from `orchestrate runner build`, instead of building one",
            "the runner",
            by_side=True,
        ),
    )
    counters: tuple[str, ...] | None = _field(
        None,
        Setting(
            several(_TEXT),
            "a,b",
            "the events to count, such as cycles,instructions",
            passes=("counters",),
            refine=_events,
        ),
    )
    counter_source: str = _field(
        "auto",
        Setting(
            _choice("auto", "perf_event", "simpleperf"),
            "SOURCE",
            "what reads the counters: auto, perf_event or simpleperf",
            passes=("counters",),
        ),
    )
    profile_details: bool = _field(
        False,
        Setting(_SWITCH, None, "add each call's shapes and dtypes to the operator table", passes=("trace",)),
    )
    memory_events: int = _field(
        2_000_000,
        Setting(
            _count(1000, 100_000_000), "N", "the most events that the memory pass logs", passes=("memory",)
        ),
    )
    duration: float | None = _field(
        None,
        Setting(
            {**_seconds("minimum"), "minimum": 1},
            "S",
            "how long the sustained pass runs, such as 90 or 10min (default: 5min)",
            passes=("sustained",),
        ),
    )
    rate: float | None = _field(
        None,
        Setting(
            {"type": "number", "format": "1/s", "minimum": 0.01, "maximum": 10_000},
            "N/s",
            "the sustained pass's pace, such as a camera's 30/s (default: as fast as it can)",
            passes=("sustained",),
        ),
    )
    energy_window: float | None = _field(
        None,
        Setting(
            {**_seconds("minimum"), "minimum": 0.1, "maximum": 600},
            "S",
            "the length of each idle and working window (default: what the meter needs)",
            passes=("energy",),
        ),
    )
    cooldown: float = _field(
        120.0, Setting(_seconds("minimum"), "S", "the longest wait for a hot device (default: 120)")
    )
    stable_clocks: bool = _field(
        False,
        Setting(_SWITCH, None, "use fixed-performance mode or the performance governor, then restore it"),
    )
    threshold: float | tuple[str, ...] | None = _field(
        None,
        Setting(
            several({"type": "string", "format": "unsplit"}),
            "[METRIC=]VALUE",
            "the smallest change that matters: a share for speeds (default: 2%), or one metric's share or "
            "amount, such as peak_memory=1MiB",
            "the comparison",
            refine=_thresholds,
            repeats=True,
        ),
    )
    best: str | None = _field(
        None,
        Setting(
            _TEXT,
            "METRIC",
            "name the result that is best by this metric, of those that meet their budgets and output check",
            "ranking",
            refine=_metric,
        ),
    )
    shape: str | None = _field(
        None,
        Setting(
            {"type": "string", "format": "shape"},
            "1x3x224x224",
            "the input's shape, for an export or a .pte with dynamic dimensions; + joins several inputs'",
            "inputs and outputs",
            sweeps=True,
            repeats=True,
            by_side=True,
            alias="shapes",
        ),
    )
    context_length: int | None = _field(
        None,
        Setting(
            {"type": "integer"},
            "N",
            "tokens in a language model's KV cache (default: up to 2048, or 128 for an encoder-decoder)",
            "exporting",
            sweeps=True,
        ),
    )
    calibration: str | None = _field(
        None,
        Setting(
            _PATH,
            "FILE|FOLDER",
            "real samples, as --samples takes them: they set int8's ranges, and the first is the input",
            "exporting",
            by_side=True,
        ),
    )
    keep: tuple[str, ...] | None = _field(
        None,
        Setting(
            several({"type": "string", "format": "unsplit"}),
            "PATTERN=PRECISION",
            "in a quantized export, give the matching modules another precision, such as classifier=fp32",
            "exporting",
            repeats=True,
            by_side=True,
        ),
    )
    soc: str | None = _field(
        None,
        Setting(
            _TEXT,
            "NAME",
            "the chip that qnn compiles for, such as SM8650 (default: the phone's)",
            "exporting",
        ),
    )
    samples: str | None = _field(
        None,
        Setting(
            _PATH,
            "FILE|FOLDER",
            "real inputs to measure quality on: an .npz, or for a Hub model also text, pictures or sounds",
            "inputs and outputs",
        ),
    )
    inputs: str | None = _field(
        None,
        Setting(
            _PATH,
            "FILE",
            "a .npy or .npz file (default: the export's inputs, else seeded ones)",
            "inputs and outputs",
        ),
    )
    atol: float | None = _field(
        None, Setting(_TOLERANCE, "X", "the absolute tolerance of the output check", "inputs and outputs")
    )
    rtol: float | None = _field(
        None, Setting(_TOLERANCE, "X", "the relative tolerance of the output check", "inputs and outputs")
    )
    min_sqnr: float | None = _field(
        None,
        Setting(
            {"type": "number", "format": "decibels"},
            "DB",
            "the lowest signal-to-noise ratio that passes the output check",
            "inputs and outputs",
        ),
    )
    prompt_tokens: int | None = _field(
        None,
        _generating(
            _count(1, _MOST_TOKENS),
            "N",
            "seeded tokens in the prompt (default: 128, or what the context holds)",
            sweeps=True,
        ),
    )
    prompt_ids: tuple[int, ...] | None = _field(
        None,
        _generating(
            several({"type": "string", "format": "unsplit"}),
            "1,5,9",
            "the prompt, as token ids",
            refine=_token_ids,
        ),
    )
    prompt: str | None = _field(
        None,
        _generating(
            {"type": "string", "format": "prose"}, "TEXT", "the prompt, as text; the generated text is shown"
        ),
    )
    tokenizer: str | None = _field(
        None,
        _generating(_PATH, "FILE", "a tokenizer.json for the prompt (default: the one beside the model)"),
    )
    image: str | None = _field(
        None,
        _generating(_PATH, "FILE", "the picture that a vision-language model sees (default: seeded pixels)"),
    )
    generate_tokens: int | None = _field(
        None,
        _generating(
            _count(1, _MOST_TOKENS), "N", "tokens to generate (default: 64, or what the context holds)"
        ),
    )
    depth: int | None = _field(
        None,
        _generating(
            _count(0, _MOST_TOKENS), "N", "tokens in the cache before the prompt (default: 0)", sweeps=True
        ),
    )

    @property
    def gives_tolerance(self) -> bool:
        return any(getattr(self, name) is not None for name in TOLERANCES)


SETTINGS: dict[str, Setting] = {one.name: one.metadata["setting"] for one in fields(Settings)}
TOLERANCES = ("atol", "rtol", "min_sqnr")
SWEPT = tuple(name for name, setting in SETTINGS.items() if setting.sweeps)


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"
