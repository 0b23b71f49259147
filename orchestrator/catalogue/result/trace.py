"""What the trace, counters and stacks passes add to a result."""

from typing import Annotated, NotRequired, TypedDict

from orchestrator.catalogue.result.common import Counters, Interval, Operand

_NOTABLE_LOSS = 0.1  # of a traced inference

Share = Annotated[float | None, "A fraction of the traced inference; if simulated, of the cycles."]
# Null only in a simulated result, whose profile no code for times may be given.
Time = Annotated[float, ("type", ["number", "null"])]


Speedup = Annotated[float | None, "In a threaded run: its time on one thread over its time on all."]


class Work(TypedDict):
    """Of one call, with the shapes that it really had."""

    inputs: list[Operand]
    outputs: list[Operand]
    flops: int
    bytes: int


class OperatorDetails(TypedDict, total=False):
    order: Annotated[int, "Its place among all the calls, or inside its delegate call, from 1."]
    inputs: list[Operand]
    outputs: list[Operand]
    flops: Annotated[int | None, "Of one call."]
    bytes: Annotated[int | None, "Of one call's inputs, weights and outputs."]
    module: str | None
    modules: list[str]
    source: str | None
    torch_ops: Annotated[list[str], "What the model's code called."]
    refusal: Annotated[str | None, "Why the partitioner left it on a CPU kernel."]
    speedup: Speedup


class InnerOperator(OperatorDetails):
    """An operator inside a delegate."""

    name: str
    type: str
    calls: float
    self_ms: Time
    share: Share
    counters: NotRequired[Counters | None]
    cycles: NotRequired[Annotated[int, "The accelerator's. Its busy time is divided by these."]]


class Operator(OperatorDetails):
    id: str
    name: str
    kind: str
    calls: float
    total_ms: Time
    self_ms: Time
    share: Share
    counters: Counters | None
    children: Annotated[list[InnerOperator], "Where there are any, self_ms is the unattributed rest."]
    children_omitted: int
    children_unusable: NotRequired[Annotated[bool, "The delegate's own times do not fit its calls."]]


class Fallback(TypedDict):
    name: str
    instances: int
    self_ms: Time
    share: Share


class OperatorType(Fallback):
    kind: Annotated[str, "kernel, delegate, delegate_operator or unattributed."]
    backend: str | None
    calls: float
    counters: Counters | None


class Module(TypedDict):
    module: Annotated[str, "Empty for the model itself."]
    self_ms: Time
    total_ms: Annotated[Time, "With the modules inside it."]
    share: Annotated[float | None, "Of total_ms."]
    flops: Annotated[float | None, "With the modules inside it."]


class ModuleGroup(TypedDict):
    module: Annotated[str, "With * for the number of a repeated block."]
    own: Annotated[bool, "The time leaves out the modules inside it."]
    instances: int
    ms: Time
    share: Share


class FallbackCause(TypedDict):
    """The CPU kernels that came from one PyTorch operator, in one module or its repeats."""

    torch_op: str | None
    module: str | None
    kernels: Annotated[list[str], "Heaviest first."]
    refusals: list[str]
    self_ms: Time
    share: Share


class Layer(TypedDict):
    name: str
    module: str | None
    share: Share


class RooflinePoint(Layer):
    arithmetic: str
    gflops_per_s: float
    gb_per_s: float
    bound: Annotated[str, "The nearer limit: arithmetic or memory."]
    share_of_limit: float


class Roofline(TypedDict):
    """The device's best with this runtime and these threads, and the heavy operators beside it."""

    gflops_per_s: Annotated[dict[str, float], "By arithmetic: float32, float16 or int8."]
    gb_per_s: float
    threads: NotRequired[int]
    operators: list[RooflinePoint]


class Unthreaded(Layer):
    speedup: float


class Accelerator(TypedDict):
    """All of one backend's calls."""

    backend: str
    processor: Annotated[str, "Such as GPU or NPU."]
    calls: int
    busy_ms: Annotated[float | None, "Its operators' time, on its own clock."]
    unused_ms: Annotated[float | None, "The rest of the calls: copies, submitting and waiting."]
    cycles: int | None
    named_share: Annotated[float | None, "Of its operators' cycles or time, that which has a module."]


class Advice(TypedDict):
    code: Annotated[str, "Stable: match on this, not on the message."]
    share: Annotated[float, "Of the time, or of the peak, that it concerns."]
    message: str
    step: NotRequired[Annotated[str | None, "For a language model, prefill or decode: whose time it is."]]
    operator: NotRequired[Annotated[str | None, "What the model's code called."]]
    source: NotRequired[Annotated[str | None, "Where it did, as path:line."]]
    needs_training: NotRequired[Annotated[bool | None, "Null where that depends on the replacement."]]
    most_saved: NotRequired[
        Annotated[float, "As `share`, with the delegate calls and conversions beside it."]
    ]


class Profile(TypedDict):
    """Times and calls are per inference."""

    inferences: int
    inference_ms: Annotated[Time, "The sum of the rows."]
    elapsed_ms: NotRequired[Annotated[float, "What the median traced inference took, by the clock."]]
    lost_ms: NotRequired[Annotated[float | None, "Of elapsed_ms, lost to other processes. It is in no row."]]
    estimated: NotRequired[Annotated[bool, "Other processes kept the threads from running together."]]
    delegated_share: Share
    kernel_share: Share
    unattributed_ms: Time
    unattributed_share: Share
    omitted: Annotated[int, "Instances that only the `operators` artifact holds."]
    operators: Annotated[list[Operator], "By instance, in execution order."]
    by_type: Annotated[list[OperatorType], "Heaviest first."]
    fallbacks: Annotated[list[Fallback], "CPU kernels of a model that also has a delegate."]
    by_module: NotRequired[Annotated[list[Module], "Heaviest first. Empty without an export's names."]]
    top_modules: NotRequired[Annotated[list[ModuleGroup], "Parts of the time that do not overlap."]]
    fallback_causes: NotRequired[list[FallbackCause]]
    accelerators: NotRequired[list[Accelerator]]
    roofline: NotRequired[Roofline | None]
    unthreaded: NotRequired[Annotated[list[Unthreaded], "Heavy operators that gain little from the threads."]]
    overhead_ci95: Interval | None
    notes: list[str]


def notable_loss(profile: Profile) -> float | None:
    """`lost_ms`, where it is enough to mention."""
    lost = profile.get("lost_ms")
    return lost if lost and lost >= _NOTABLE_LOSS * profile["elapsed_ms"] else None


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
    lost_callers_share: NotRequired[Annotated[float, "Of the samples, those whose stack breaks off."]]
