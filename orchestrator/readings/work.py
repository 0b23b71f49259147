"""The arithmetic and the bytes of an operator, from its shapes. A multiply-add is two FLOPs."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from device_agents.contract import Json
from orchestrator.catalogue.result.common import Operand
from orchestrator.catalogue.result.profile import Work
from orchestrator.formats.program import Instruction, Method, Other

_PRODUCTS = ("Fully Connected", "Dynamic Fully Connected", "Convolution", "Deconvolution", "Batch Matrix")
_MOVES = ("Transpose", "Copy", "Static Reshape", "Slice", "Constant Pad", "Concatenate", "Pack", "Split")
_PRODUCT_KERNELS = ("aten::mm", "aten::bmm", "aten::addmm", "aten::linear", "aten::convolution")
_TRANSPOSED = 6  # among a convolution's arguments
_PLAIN_DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}


def is_product(name: str) -> bool:
    """A convolution or a matrix product, inside XNNPACK or as a CPU kernel."""
    return name.startswith(_PRODUCTS) or name.partition(".")[0] in _PRODUCT_KERNELS


def inner_operators(result: Json) -> Iterator[tuple[int, str, Work]]:
    """Each operator inside the XNNPACK calls of a trace launch: its instruction, name and work."""
    for call in result.get("xnnpack_calls") or ():
        if graph := call["graph"]:
            values = {value["id"]: _operand(value) for value in graph["values"]}
            for operator in graph["operators"]:
                inputs, outputs = (
                    [values[one] for one in operator[side] if one in values] for side in ("inputs", "outputs")
                )
                work: Work = {
                    "inputs": inputs,
                    "outputs": outputs,
                    "flops": _inner_flops(operator["name"], inputs, outputs),
                    "bytes": _bytes([*inputs, *outputs]),
                }
                yield call["instruction"], operator["name"], work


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
        return 2 * _size(side) // max(side["shape"][1], 1) * _size(inputs[1]), _bytes(operands)
    left = inputs[1 if name.startswith("aten::addmm") else 0]
    return 2 * _size(outputs[0]) * left["shape"][-1], _bytes(operands)


def arithmetic(work: Work) -> str:
    """The kind of instruction that limits it. Quantized weights of any width are multiplied as int8."""
    dtypes = [operand["dtype"] for operand in work["inputs"][:2]]
    if any(dtype.startswith(("q", "pq")) for dtype in dtypes):
        return "int8"
    return "float16" if dtypes and dtypes[0].endswith("16") else "float32"


def _operand(value: dict[str, Any]) -> Operand:
    dtype = value["dtype"].lower()
    return {"dtype": _PLAIN_DTYPES.get(dtype, dtype), "shape": value["shape"]}


def _size(operand: Operand) -> int:
    return math.prod(operand["shape"])


def _bytes(operands: Sequence[Operand]) -> int:
    bits = (re.search(r"\d+", operand["dtype"]) for operand in operands)
    return (
        sum(_size(one) * int(width[0] if width else 8) for one, width in zip(operands, bits, strict=True))
        // 8
    )


def _inner_flops(name: str, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> int:
    if name.startswith(_MOVES) or not all(map(_size, outputs)):
        return 0
    if not is_product(name):
        return max(map(_size, [*inputs, *outputs]))
    if name.startswith("Batch Matrix"):
        return 2 * _size(outputs[0]) * inputs[0]["shape"][-1]
    # Each weight meets each position once, and channels come last.
    positions = inputs[0] if name.startswith("Deconvolution") else outputs[0]
    return 2 * math.prod(positions["shape"][:-1]) * _size(inputs[1])
