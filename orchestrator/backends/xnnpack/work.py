"""The arithmetic and the bytes of XNNPACK's operators, from the graph that the runner saw."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from device_agents.contract import Json
from orchestrator.backends.sizes import bytes_of, size_of
from orchestrator.catalogue.result.common import Operand
from orchestrator.catalogue.result.trace import Work

_PRODUCTS = ("Fully Connected", "Dynamic Fully Connected", "Convolution", "Deconvolution", "Batch Matrix")
_MOVES = ("Transpose", "Copy", "Static Reshape", "Slice", "Constant Pad", "Concatenate", "Pack", "Split")
_PLAIN_DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}


def is_product(name: str) -> bool:
    return name.startswith(_PRODUCTS)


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
                    "bytes": bytes_of([*inputs, *outputs]),
                }
                yield call["instruction"], operator["name"], work


def _operand(value: dict[str, Any]) -> Operand:
    dtype = value["dtype"].lower()
    return {"dtype": _PLAIN_DTYPES.get(dtype, dtype), "shape": value["shape"]}


def _inner_flops(name: str, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> int:
    if name.startswith(_MOVES) or not all(map(size_of, outputs)):
        return 0
    if not is_product(name):
        return max(map(size_of, [*inputs, *outputs]))
    if name.startswith("Batch Matrix"):
        return 2 * size_of(outputs[0]) * inputs[0]["shape"][-1]
    # Each weight meets each position once, and channels come last.
    positions = inputs[0] if name.startswith("Deconvolution") else outputs[0]
    return 2 * math.prod(positions["shape"][:-1]) * size_of(inputs[1])
