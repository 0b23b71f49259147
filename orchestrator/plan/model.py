"""The plan's data, which is also the run folder's `plan.json`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from device_agents.contract import DeviceSpec, Json
from device_agents.host.files import HostFile
from device_agents.host.redaction import command_without_secrets
from orchestrator.catalogue.metrics import SMALLEST_FAMILY
from orchestrator.catalogue.passes import STEPS
from orchestrator.catalogue.result import Provenance
from orchestrator.catalogue.settings import NO_APP, Settings
from orchestrator.catalogue.wording import label_of

FORMAT = 1


class Language(TypedDict):
    """What the analysis needs to know of a language model. The runner's part is in the case's `job`."""

    convention: str
    kv_cache_bytes: int | None
    decode_bytes: int | None  # that a step reads, half-way through the generation
    encoder: NotRequired[str]  # the method whose time the first token includes
    longest_call: NotRequired[int]  # the most tokens that a prefill call would take, were all chunks right
    chunk_check: NotRequired[Json]  # keys of the launch that holds chunks against single tokens


@dataclass(frozen=True)
class Case:
    """One method of one model on one device with one set of settings: one entry of `results`."""

    id: str  # names its folder; unique within a run and across the shards of one suite
    model: str  # the file's stem, or the suite's name for it
    method: str
    device: str  # the name as given
    settings: Settings
    files: Mapping[str, HostFile]  # pushed, by role: "model", "data.0", "input.0", ...
    variant: Mapping[str, str] = field(default_factory=dict)  # what tells it from its namesakes
    job: Mapping[str, Any] = field(default_factory=dict)  # further keys for each of its job files
    attachments: Mapping[str, HostFile] = field(default_factory=dict)  # copied into its raw folder
    budgets: Mapping[str, float] = field(default_factory=dict)  # by the metric's dotted path
    # Stored, so that its intervals stay as they are when a release compares more metrics.
    family_size: int = SMALLEST_FAMILY
    language: Language | None = None
    cannot_generate: str | None = None  # why not, for a language model that the runner cannot drive
    origin: Json = field(default_factory=dict)  # where its model came from, for `--resume`
    at_bounds: str | None = None  # its inputs' shapes, where those are the largest because nobody chose

    @property
    def steps(self) -> tuple[str, ...]:
        """Those that a pass can measure in place of one call. The last gives the result's own figures."""
        if self.language is None:
            return ()
        return STEPS if self.job["generate_tokens"] > 1 else STEPS[:1]

    @property
    def step(self) -> str | None:
        return self.job.get("step")

    @property
    def profiled(self) -> "Case":
        """What the result's own profile, counters and memory are of: a language model's last step."""
        return self.at_step(self.steps[-1]) if self.steps else self

    def at_step(self, step: str) -> "Case":
        """This case, with a step of generation as its inference. Its launches and notes are named apart."""
        method = self.job["language_model"]["decode" if step == "decode" else "prefill"]["method"]
        return replace(self, method=method, job={**self.job, "step": step})

    @property
    def label(self) -> str:
        return label_of(self.model, self.method, self.variant)


@dataclass(frozen=True)
class Pair:
    """Two cases on one device, timed against each other."""

    base: str
    new: str


@dataclass(frozen=True)
class Delivery:
    """Where the results go besides the run folder. The plan keeps it, so that a resumed run delivers too."""

    upload: str | None = None
    trace_url: str | None = None
    export_perfetto: bool = False

    @property
    def shared_at(self) -> str | None:
        """Where Perfetto links lead: the upload address, else the fixed start of an S3 trace template."""
        if self.upload or not (self.trace_url or "").startswith("s3://"):
            return self.upload
        return str(self.trace_url).partition("{")[0].rpartition("/")[0]


@dataclass(frozen=True)
class Build:
    """One candidate of a search."""

    name: str
    path: str | None = None  # none until its commit is built
    commit: str | None = None
    identity: str | None = None  # of its files' content
    skipped: str | None = None  # why it has no usable model


@dataclass(frozen=True)
class Recipe:
    """How to make a commit's model."""

    checkout: str  # the folder in which the search began
    command: str | None  # None takes the committed model. Empty in plan.json: see `build_command`
    model: str | None  # where the command writes it, if the user said


@dataclass(frozen=True)
class Bisection:
    builds: tuple[Build, ...]  # the oldest first
    settings: Settings
    device: str
    methods: tuple[str, ...] = ()
    default_passes: bool = False
    metric: str | None = None  # as comparisons name it
    recipe: Recipe | None = None


@dataclass(frozen=True)
class Plan:
    run_id: str
    created: str  # ISO 8601, UTC
    command: tuple[str, ...]
    cases: tuple[Case, ...]
    devices: Mapping[str, tuple[DeviceSpec, ...]]  # by name as given; any one of several will do
    pairs: tuple[Pair, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)
    delivery: Delivery = field(default_factory=Delivery)
    shard: Mapping[str, Any] | None = None  # `index`, `count`, and what runs `elsewhere`
    bisect: Bisection | None = None  # its cases and pairs are added as the search goes
    base_suite: Mapping[str, list[str]] | None = None  # the cases that are `unchanged`, `added` and so on

    def __post_init__(self) -> None:
        object.__setattr__(self, "command", command_without_secrets(self.command))

    @cached_property
    def units(self) -> list[tuple[Case, ...]]:
        """The two sides of each pair, and then each other case alone."""
        cases = {case.id: case for case in self.cases}
        pairs = [(cases.pop(pair.base), cases.pop(pair.new)) for pair in self.pairs]
        return [*pairs, *((case,) for case in cases.values())]

    @property
    def pair_count(self) -> int:
        """Among how many the intervals share their 5%. A search checks its answer by measuring it afresh."""
        return 1 if self.bisect else len(self.pairs)

    def to_json(self) -> Json:
        stored: Json = {"format": FORMAT, **asdict(self)}
        if self.bisect and self.bisect.recipe and self.bisect.recipe.command:
            stored["bisect"]["recipe"]["command"] = ""  # any word of it may be a secret
        return stored

    @classmethod
    def from_json(cls, stored: Json) -> "Plan":
        return cls(
            run_id=stored["run_id"],
            created=stored["created"],
            command=tuple(stored["command"]),
            cases=tuple(_case(case) for case in stored["cases"]),
            devices={
                name: tuple(DeviceSpec(**{**spec, "tags": tuple(spec["tags"])}) for spec in pool)
                for name, pool in stored["devices"].items()
            },
            pairs=tuple(Pair(**pair) for pair in stored["pairs"]),
            provenance=stored["provenance"],
            delivery=Delivery(**_known(Delivery, stored["delivery"])),
            shard=stored["shard"],
            bisect=_bisection(stored["bisect"]) if stored.get("bisect") else None,
            base_suite=stored.get("base_suite"),
        )


def stored_settings(stored: Json) -> Settings:
    known = _known(Settings, {"like": NO_APP, **stored})
    values: Json = {key: tuple(value) if isinstance(value, list) else value for key, value in known.items()}
    return Settings(**values)


def _bisection(stored: Json) -> Bisection:
    return Bisection(
        builds=tuple(Build(**build) for build in stored["builds"]),
        settings=stored_settings(stored["settings"]),
        device=stored["device"],
        methods=tuple(stored["methods"]),
        default_passes=stored["default_passes"],
        metric=stored["metric"],
        recipe=stored["recipe"] and Recipe(**stored["recipe"]),
    )


def _case(stored: Json) -> Case:
    files = {key: _files(stored[key]) for key in ("files", "attachments")}
    return Case(**{**_known(Case, stored), **files, "settings": stored_settings(stored["settings"])})


def _known(kind: type[Case | Settings | Delivery], stored: Json) -> Json:
    """A later release may have added keys."""
    return {one.name: stored[one.name] for one in fields(kind) if one.name in stored}


def _files(stored: Json) -> dict[str, HostFile]:
    return {role: HostFile(Path(file["path"]), file["sha256"], file["size"]) for role, file in stored.items()}
