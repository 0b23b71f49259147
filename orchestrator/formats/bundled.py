"""Reads bundled programs (`.bpte`): a `.pte` together with test cases."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from device_agents.errors import UsageError
from orchestrator.formats.flatbuffer import Buffer, Damaged, Table, map_file
from orchestrator.formats.program import DTYPES

_IDENTIFIER = b"BP08"
_SUITES, _PROGRAM = 1, 2
_METHOD_NAME, _CASES = 0, 1
_INPUTS, _EXPECTED_OUTPUTS = 0, 1
_VALUE_KIND, _VALUE = 0, 1
_DTYPE, _SIZES, _DATA, _DIM_ORDER = range(4)
_TENSOR_KIND = 1


@dataclass(frozen=True)
class BundledTensor:
    dtype: str
    shape: tuple[int, ...]
    dim_order: tuple[int, ...]  # the layout of `data`, outermost dimension first
    data: bytes


def is_bundled(path: Path) -> bool:
    return map_file(path)[4:8] == _IDENTIFIER


def read_bundled_program(path: Path) -> bytes:
    with _opened(path) as root:
        return _bytes(root, _PROGRAM)


def read_test_case(path: Path, method: str) -> tuple[list[BundledTensor], list[BundledTensor]] | None:
    """The tensors among the inputs and the expected outputs of the method's first test case."""
    with _opened(path) as root:
        for suite in root.tables(_SUITES):
            if suite.string(_METHOD_NAME) == method and (case := next(suite.tables(_CASES), None)):
                return _tensors(case, _INPUTS), _tensors(case, _EXPECTED_OUTPUTS)
    return None


@contextmanager
def _opened(path: Path) -> Iterator[Table]:
    try:
        yield Buffer(map_file(path)).root()
    except Damaged as error:
        raise UsageError(f"{path} is cut off or damaged: {error}", "Copy or bundle it again.") from error


def _tensors(case: Table, slot: int) -> list[BundledTensor]:
    tables = (
        value.table(_VALUE) for value in case.tables(slot) if value.unsigned(_VALUE_KIND, 1) == _TENSOR_KIND
    )
    return [_tensor(table) for table in tables if table]


def _tensor(table: Table) -> BundledTensor:
    if table.unsigned(_DTYPE, 1) not in DTYPES:
        raise Damaged("a tensor has an unknown dtype")
    dtype, item_size = DTYPES[table.unsigned(_DTYPE, 1)]
    shape, data = table.integers(_SIZES, "I"), _bytes(table, _DATA)
    dim_order = table.integers(_DIM_ORDER, "B") or tuple(range(len(shape)))
    if sorted(dim_order) != list(range(len(shape))) or len(data) != math.prod(shape) * item_size:
        raise Damaged(f"a tensor's {len(data)} bytes do not fit its shape {list(shape)}")
    return BundledTensor(dtype, shape, dim_order, data)


def _bytes(table: Table, slot: int) -> bytes:
    position, size = table.vector(slot)
    table.buffer.claim(position, size)
    return table.buffer.data[position : position + size]
