"""What a `.pte` describes: methods, their values and instructions, and the memory plan."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

# The kernels of views and size arithmetic, which no backend could take over.
BOOKKEEPING = ("executorch_prim::", "aten::sym_")
# Nor did a kernel fall back that an export chose over the delegate, such as ExecuTorch's own attention.
NO_FALLBACKS = (*BOOKKEEPING, "llama::", "torchao::")

# ExecuTorch's ScalarType: torch's name for it, and the bytes of one element.
DTYPES = {
    0: ("uint8", 1),
    1: ("int8", 1),
    2: ("int16", 2),
    3: ("int32", 4),
    4: ("int64", 8),
    5: ("float16", 2),
    6: ("float32", 4),
    7: ("float64", 8),
    8: ("complex32", 4),
    9: ("complex64", 8),
    10: ("complex128", 16),
    11: ("bool", 1),
    12: ("qint8", 1),
    13: ("quint8", 1),
    14: ("qint32", 4),
    15: ("bfloat16", 2),
    16: ("quint4x2", 1),
    17: ("quint2x4", 1),
    22: ("bits16", 2),
    23: ("float8_e5m2", 1),
    24: ("float8_e4m3fn", 1),
    25: ("float8_e5m2fnuz", 1),
    26: ("float8_e4m3fnuz", 1),
    27: ("uint16", 2),
    28: ("uint32", 4),
    29: ("uint64", 8),
}


@dataclass(frozen=True, slots=True)
class Allocation:
    memory_id: int  # indexes `Method.arenas`
    offset: int


@dataclass(frozen=True, slots=True)
class Tensor:
    dtype: str
    item_size: int  # 0 for a dtype newer than this reader
    shape: tuple[int, ...]  # the upper bound, where it is dynamic
    dim_order: tuple[int, ...]
    dynamism: str  # "static", "bounded" or "unbounded"
    allocation: Allocation | None  # its place in the memory plan
    data_index: int  # above 0 where the program stores its data; tensors that share data share this
    name: str | None  # the fully qualified name, which only some tensors keep
    external: bool  # its data is in a .ptd, under `name`

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.item_size

    @property
    def constant(self) -> bool:
        return self.allocation is None and (self.data_index > 0 or self.external)


@dataclass(frozen=True, slots=True)
class TensorList:
    items: tuple[int, ...]  # indices of values; -1 is an absent optional tensor


@dataclass(frozen=True, slots=True)
class Other:
    """A value that holds no tensor. Lists of scalars have no `value`."""

    kind: str  # "none", "int", "bool", "double", "string", "int_list", "double_list", "bool_list", "unknown"
    value: int | float | str | None = None


Value = Tensor | TensorList | Other


@dataclass(frozen=True, slots=True)
class Instruction:
    """`args` index the method's values.

    A kernel's are its schema's arguments, `out` included, and then what it returns. A delegate's are its
    inputs and then its outputs. A move has (from, to), a jump its condition, and a free its tensor.
    """

    kind: Literal["kernel", "delegate", "move", "jump", "free", "unknown"]
    name: str  # such as "aten::add.out" or "XnnpackBackend"
    args: tuple[int, ...]
    target: int = 0  # the index of the operator or the delegate, or the instruction that a jump goes to
    scratch: tuple[tuple[Allocation, int], ...] = ()  # a delegate's planned scratch buffers, with sizes


@dataclass(frozen=True, slots=True)
class Delegate:
    backend: str
    size: int  # bytes of its compiled blob, without the named data that it refers to
    output_count: int | None = None  # only the blob says; known for XNNPACK, when read from the whole .pte


@dataclass(frozen=True)
class Method:
    name: str
    values: tuple[Value, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    chains: tuple[tuple[Instruction, ...], ...]
    operators: tuple[str, ...]
    delegates: tuple[Delegate, ...]
    arenas: tuple[int, ...]  # bytes by memory id; id 0 is reserved, and 0 here

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        """Those of all chains, in order. Exporters write one chain."""
        return tuple(instruction for chain in self.chains for instruction in chain)

    @property
    def planned_bytes(self) -> int:
        return sum(self.arenas)

    @property
    def written_inputs(self) -> int:
        """How many of its inputs it changes. The runtime returns those ahead of the real outputs."""
        calls = (one for one in self.instructions if one.name == "aten::copy_")
        written = {call.args[0] for call in calls}.intersection(self.inputs)
        return len(written.intersection(takewhile(written.__contains__, self.outputs)))

    def tensor_indices(self, indices: Iterable[int]) -> list[int]:
        """The tensors among these values, with lists opened."""
        opened: list[int] = []
        for index in indices:
            value = self.values[index]
            opened.extend(value.items if isinstance(value, TensorList) else [index])
        return [index for index in opened if index >= 0 and isinstance(self.values[index], Tensor)]

    def tensor(self, index: int) -> Tensor:
        value = self.values[index]
        if not isinstance(value, Tensor):
            raise TypeError(f"value {index} of {self.name} is not a tensor")
        return value


@dataclass(frozen=True)
class Program:
    methods: Mapping[str, Method]
    program_size: int  # bytes before the first segment
    segments: tuple[int, ...]  # their sizes
    constant_bytes: int  # weights of CPU kernels, inline or in the constant segment
    named_data: Mapping[str, int]  # sizes by key: weights that delegates look up, XNNPACK's among them
