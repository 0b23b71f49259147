"""One entry of `comparisons`."""

from typing import Annotated, Literal, NotRequired, TypedDict

from orchestrator.catalogue.result.common import Alert, Interval

Verdict = Literal["faster", "slower", "same", "inconclusive", "missing"]
Design = Literal["turns", "alternating", "unpaired"]


class Side(TypedDict):
    case: Annotated[str, "A result's id."]
    model: str
    method: NotRequired[str]
    variant: dict[str, str]
    run_id: NotRequired[Annotated[str, "In `compare`, the run that the base was taken from."]]
    value: Annotated[
        float | None, "The base's median; for the new side, that times `ratio` if such a time was seen."
    ]
    median: NotRequired[Annotated[float | None, "The figure that this side's own summary shows."]]


class OperatorChange(TypedDict):
    name: str
    base_ms: float
    new_ms: float
    base_calls: float
    new_calls: float
    change_ms: float
    ci95: NotRequired[Interval]


class ModuleChange(TypedDict):
    module: str
    change_ms: Annotated[float, "Of its own operators, without the modules inside it."]
    ci95: Interval
    difference: Annotated[str | None, "What differs there in the programs."]


class Difference(TypedDict):
    module: str | None
    difference: str


class Programs(TypedDict):
    """What differs in the programs themselves. Each list of two is the base's and the new side's."""

    flops: Annotated[list[float] | None, "Of convolutions and matrix products."]
    delegate_calls: list[int]
    kernel_calls: list[int]
    differences: list[Difference]
    omitted: int


class Agreement(TypedDict):
    """The two sides' outputs on the same inputs."""

    agree: bool | None
    max_abs_diff: float | None
    sqnr_db: float | None
    reason: str | None
    turned_non_finite: NotRequired[Annotated[bool, "Only the new side's hold NaN or infinity."]]


class Comparison(TypedDict):
    model: str
    method: str
    device: str
    metric: Annotated[str, "Such as latency, load, peak_memory, peak_heap or instructions."]
    unit: str
    base: Side | None
    new: Side | None
    ratio: Annotated[float | None, "New over base."]
    ci95: Interval | None
    verdict: Annotated[Verdict, "For every metric, slower means worse and faster means better."]
    reason: str | None
    required: NotRequired[Annotated[bool, "The answer is `failed` if this has no verdict."]]
    threshold: Annotated[float, "The smallest change that matters, as a fraction of the base."]
    threshold_amount: NotRequired[
        Annotated[float, "The same in `unit`, where it was given so, or is a floor."]
    ]
    confidence: Annotated[float, "The level of this interval over all looks. All hold together at 95%."]
    design: Design
    launches: Annotated[list[int], "Of the base and of the new side."]
    samples: NotRequired[
        Annotated[list[int], "How many of the base's were judged, and how many left out for a lost core."]
    ]
    seconds_to_decide: NotRequired[
        Annotated[float, "If inconclusive: about how long in all a verdict would take, at the same noise."]
    ]
    drift: NotRequired[Annotated[float, "The allowance that widened an unpaired interval."]]
    warnings: list[Alert]
    operators: NotRequired[Annotated[list[OperatorChange], "The largest changes first."]]
    modules: NotRequired[Annotated[list[ModuleChange], "Those whose interval excludes 0, the largest first."]]
    programs: NotRequired[Programs]
    outputs: NotRequired[Agreement | None]
    first_differing_token: NotRequired[
        Annotated[int | None, "On decode_rate: counted from 0; null if none differs."]
    ]
