"""What a program's methods take and give, and what its getters return."""

import math
from collections.abc import Sequence

from orchestrator.formats.program import Other, Program, Tensor, Value

FLOAT_DTYPES = ("float32", "float16", "bfloat16")
_INDEX_DTYPES = ("int64", "int32")


def numbers(program: Program, getter: str) -> list[int | float]:
    """Empty without that getter."""
    method = program.methods.get(getter)
    values = [method.values[index] for index in method.outputs] if method else []
    return [one.value for one in values if isinstance(one, Other) and isinstance(one.value, int | float)]


def constant(program: Program, getter: str) -> int | None:
    return next((int(value) for value in numbers(program, getter)[:1] if isinstance(value, int)), None)


def count(tensor: Tensor) -> int:
    return math.prod(tensor.shape)


def is_row_of_indices(value: Value) -> bool:
    if not isinstance(value, Tensor):
        return False
    return value.dtype in _INDEX_DTYPES and value.shape[:-1] in ((), (1,)) and count(value) > 0


def show(values: Sequence[Value]) -> str:
    shown = [f"{v.dtype}{list(v.shape)}" if isinstance(v, Tensor) else "no tensor" for v in values[:3]]
    return ", ".join(shown + ["..."] * (len(values) > 3)) or "nothing"
