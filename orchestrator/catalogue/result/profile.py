"""What the trace, counters and stacks passes add to a result."""

from typing import Annotated, NotRequired, TypedDict

from orchestrator.catalogue.result.common import Counters, Interval, Operand

Share = Annotated[float | None, "A fraction of the traced inference."]


class InnerOperator(TypedDict):
    """An operator inside a delegate."""

    name: str
    type: str
    calls: float
    self_ms: float
    share: Share


class OperatorDetails(TypedDict, total=False):
    inputs: list[Operand]
    outputs: list[Operand]
    module: str | None
    modules: list[str]
    source: str | None


class Operator(OperatorDetails):
    id: str
    name: str
    kind: str
    calls: float
    total_ms: float
    self_ms: float
    share: Share
    counters: Counters | None
    children: Annotated[list[InnerOperator], "Where there are any, self_ms is the unattributed rest."]
    children_omitted: int
    children_unusable: NotRequired[Annotated[bool, "The delegate's own times do not fit its calls."]]


class Fallback(TypedDict):
    name: str
    instances: int
    self_ms: float
    share: Share


class OperatorType(Fallback):
    kind: Annotated[str, "kernel, delegate, delegate_operator or unattributed."]
    backend: str | None
    calls: float
    counters: Counters | None


class Profile(TypedDict):
    """Times and calls are per inference."""

    inferences: int
    inference_ms: float
    delegated_share: Share
    kernel_share: Share
    unattributed_ms: float
    unattributed_share: Share
    omitted: Annotated[int, "Instances that only the `operators` artifact holds."]
    operators: Annotated[list[Operator], "By instance, in execution order."]
    by_type: Annotated[list[OperatorType], "Heaviest first."]
    fallbacks: Annotated[list[Fallback], "CPU kernels of a model that also has a delegate."]
    overhead_ci95: Interval | None
    notes: list[str]


class CounterDetails(TypedDict):
    """How an event was counted."""

    source: str
    scope: str
    unit: str
    counted_as: NotRequired[Annotated[str | None, "The event that stood in for it on this device."]]
    launch: int
    inferences: int
    read_cost: float | None
    operators_sum: float | None


class HotFunction(TypedDict):
    function: str
    self_share: float


class Stacks(TypedDict):
    tool: str
    event: str
    samples: int
    inferences: int
    top: list[HotFunction]
