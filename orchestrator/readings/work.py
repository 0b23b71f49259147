"""The arithmetic and the bytes of an operator, from its shapes. A multiply-add is two FLOPs."""

from collections.abc import Iterator, Sequence

from device_agents.contract import Json
from orchestrator import backends
from orchestrator.backends.sizes import bytes_of, size_of
from orchestrator.catalogue.result.common import Operand
from orchestrator.catalogue.result.trace import Work
from orchestrator.formats.program import Instruction, Method, Other

_PRODUCT_KERNELS = ("aten::mm", "aten::bmm", "aten::addmm", "aten::linear", "aten::convolution")
_TRANSPOSED = 6  # among a convolution's arguments


def is_product(name: str) -> bool:
    """A convolution or a matrix product, inside a delegate or as a CPU kernel."""
    inside = (backend.is_product(name) for backend in backends.BY_NAME.values())
    return name.partition(".")[0] in _PRODUCT_KERNELS or any(inside)


def inner_operators(result: Json) -> Iterator[tuple[int, str, Work]]:
    """Each operator inside the delegate calls of a trace launch: its instruction, name and work."""
    for backend in backends.BY_NAME.values():
        yield from backend.work(result)


def kernel_work(
    method: Method, call: Instruction, inputs: Sequence[Operand], outputs: Sequence[Operand]
) -> tuple[int, int] | None:
    """The FLOPs and bytes of a product on a CPU kernel. The program has only bounds of a dynamic shape."""
    name, operands = call.name, [*inputs, *outputs]
    if not is_product(name) or any(operand.get("dynamic") for operand in operands):
        return None
    if name.startswith("aten::convolution"):
        # Each weight meets each position once: of the output, or of a transposed convolution's input.
        transposed = method.values[call.args[_TRANSPOSED]] == Other("bool", True)
        side = inputs[0] if transposed else outputs[0]
        return 2 * size_of(side) // max(side["shape"][1], 1) * size_of(inputs[1]), bytes_of(operands)
    left = inputs[1 if name.startswith("aten::addmm") else 0]
    return 2 * size_of(outputs[0]) * left["shape"][-1], bytes_of(operands)


def arithmetic(work: Work) -> str:
    """The kind of instruction that limits it. Quantized weights of any width are multiplied as int8."""
    dtypes = [operand["dtype"] for operand in work["inputs"][:2]]
    if any(dtype.startswith(("q", "pq")) for dtype in dtypes):
        return "int8"
    return "float16" if dtypes and dtypes[0].endswith("16") else "float32"
