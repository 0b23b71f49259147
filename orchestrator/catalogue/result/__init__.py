"""The types of `result.json`. Its JSON Schema is made from them, with its annotations.

A text is a description, and a pair is a keyword of the schema. A key that a release
adds is `NotRequired`, since a stored document may lack it.
"""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from orchestrator.catalogue.result.common import Alert, Counters, OverLaunches
from orchestrator.catalogue.result.comparison import Comparison
from orchestrator.catalogue.result.conditions import Answer, App, Conditions
from orchestrator.catalogue.result.device import Device, DeviceState, Runner
from orchestrator.catalogue.result.energy import Energy
from orchestrator.catalogue.result.generate import Generation, Prefill, Step
from orchestrator.catalogue.result.memory import Memory
from orchestrator.catalogue.result.outputs import Correctness, Input
from orchestrator.catalogue.result.quality import Quality
from orchestrator.catalogue.result.ranking import BaseSuite, Best, Bisect, Relative
from orchestrator.catalogue.result.sustained import Sustained
from orchestrator.catalogue.result.timing import ColdStart, Latency, Load, Speech, TimingPeak
from orchestrator.catalogue.result.trace import Advice, CounterDetails, Profile, Stacks

__all__ = ["Alert", "Budget", "CiJob", "Comparison", "Document", "Failure", "FarmRun", "Provenance", "Result"]


class Budget(TypedDict):
    metric: Annotated[str, "A dotted path into this result."]
    unit: str
    limit: Annotated[float, "A floor where more is better, and a ceiling for the rest."]
    value: float | None
    broken: Annotated[bool | None, "Null where it was not judged."]
    reason: NotRequired[Annotated[str | None, "Why it was not."]]


Failure = TypedDict(
    "Failure",
    {
        "pass": str,
        "launch": int,
        "status": Literal["error", "crashed", "out_of_memory", "timeout"],
        "error": str | None,
        "remedy": str | None,
        "exit_status": int | None,
        "signal": str | None,
        "phase": str | None,
        "log": str | None,
        "system_log": str | None,
    },
)


class Result(TypedDict):
    """One method of one model on one device."""

    id: Annotated[str, "Names its folder under cases/."]
    label: Annotated[str, "The model, method and variant, for display."]
    model: str
    method: str
    device: Annotated[str, "The name as given."]
    variant: Annotated[dict[str, str], "What tells it from other results of the same model."]
    status: Annotated[
        Literal["ok", "failed"], "A failed result keeps the figures of the passes that finished."
    ]
    error: str | None
    warnings: list[Alert]
    caveats: list[str]
    backends: Annotated[list[str] | None, "The program's delegates."]
    model_bytes: NotRequired[Annotated[int | None, "The .pte and its .ptd files."]]
    simulated: NotRequired[Annotated[bool, "A simulator stood in for the hardware, so no time is given."]]
    inputs: NotRequired[list[Input]]
    load_ms: Load
    first_inference_ms: OverLaunches
    latency_ms: Latency
    interleaved_group: NotRequired[
        Annotated[str, "Results that share it took turns at their timing launches."]
    ]
    relative: NotRequired[Relative]
    cold_start_ms: NotRequired[ColdStart]
    rss_counts_code: NotRequired[
        Annotated[bool, "Whether resident memory includes code. If absent, it does, but on Apple systems."]
    ]
    timing_peak_rss_bytes: NotRequired[TimingPeak]
    xnnpack_timing: NotRequired[
        Annotated[Literal["on", "off"] | None, "Whether the latency includes XNNPACK's own timing."]
    ]
    generation: NotRequired[Generation | None]
    speech: NotRequired[Speech]
    step: NotRequired[Step]
    prefill: NotRequired[Prefill]
    trace_overhead: Annotated[float | None, "Traced latency over untraced latency."]
    profile: NotRequired[Profile | None]
    counters: Counters
    counter_details: NotRequired[dict[str, CounterDetails]]
    advice: NotRequired[Annotated[list[Advice], "At most three changes to try, the largest share first."]]
    stacks: NotRequired[Stacks | None]
    memory: Memory
    energy: NotRequired[Energy]
    sustained: NotRequired[Sustained | None]
    correctness: NotRequired[Correctness]
    quality: NotRequired[Quality | None]
    export: NotRequired[
        Annotated[dict[str, Any] | None, "What `orchestrate export` recorded beside the model."]
    ]
    budgets: NotRequired[list[Budget]]
    unmeasured: Annotated[dict[str, str], "Why each figure is null, by its dotted path or a parent's."]
    failures: Annotated[list[Failure], "The launches that failed."]
    artifacts: Annotated[dict[str, str], "Paths inside the run folder."]
    hashes: Annotated[dict[str, str | None], "Of the model, its other files, the inputs and the runner."]
    runner: Runner | None
    device_info: Annotated[Device | None, "Null when the device was never reached."]
    device_state: NotRequired[DeviceState]
    threads: int | None
    cpus: list[int] | None
    settings: Annotated[dict[str, Any], "What was asked for, by the keys of a suite."]
    app: NotRequired[App]
    conditions: NotRequired[Conditions]
    family_size: NotRequired[
        Annotated[int, "Among how many metrics a comparison shares its 5%; 4 if absent."]
    ]


class CiJob(TypedDict):
    provider: str
    job: str | None
    run: str | None
    url: str | None
    pull_request: int | None


class Provenance(TypedDict, total=False):
    commit: str | None
    branch: str | None
    commit_time: str | None
    subject: str | None
    dirty: bool | None
    ci: CiJob | None
    merged_from: list[str]


class FarmRun(TypedDict):
    device: str
    run_arn: str | None
    result: str | None
    device_minutes: float | None


class Document(TypedDict):
    """Later versions may add keys. What was not measured is null, never 0."""

    format: Annotated[int, ("const", 1)]
    run_id: str
    created: Annotated[str, ("format", "date-time")]
    ptebench: Annotated[str, "The version that analysed the run."]
    command: list[str]
    provenance: Provenance
    answer: NotRequired[Answer]
    results: list[Result]
    comparisons: list[Comparison]
    best: NotRequired[Annotated[list[Best], "With --best: one for each device."]]
    bisect: NotRequired[Bisect]
    base_suite: NotRequired[BaseSuite]
    device_farm: NotRequired[list[FarmRun]]
    base_run_id: NotRequired[Annotated[str, "In the output of `compare --json`."]]
    base_commit: NotRequired[str | None]
    base_dirty: NotRequired[Annotated[bool | None, "The base run had uncommitted changes."]]
