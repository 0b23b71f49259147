"""Whether an ETRecord holds a program's weights. It has a copy of those, and no hash of the program."""

import math
import mmap
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from orchestrator.formats.arrays import Array
from orchestrator.formats.flatbuffer import map_file
from orchestrator.formats.program import Tensor
from orchestrator.formats.pte import read_program, read_xnnpack_graphs
from orchestrator.formats.weights import Span, WeightFile
from orchestrator.formats.xnnpack import PRODUCTS

_COMPARED = 12  # the smallest ones
_TRACEABLE = {"float32": "<f4", "float16": "<f2", "int8": "i1", "qint8": "i1", "qcint8": "i1"}
_Storages = dict[int, list[Callable[[], bytes]]]  # by size


class _Weight(NamedTuple):
    span: Span
    file: Path
    dtype: str
    shape: tuple[int, ...]


class _Mapped(mmap.mmap):
    def seekable(self) -> bool:
        return True


def holds_weights_of(etrecord: Path, model: Path) -> bool:
    """Also true where the program has no weights that a lowering leaves recognisable."""
    if not (weights := sorted(set(_weights(model)))):
        return True
    with ExitStack() as opened:
        storages = _storages(etrecord, opened)
        comparable = [one for one in weights if one.span.size in storages][:_COMPARED]
        found = sum(_is_among(one, storages[one.span.size]) for one in comparable)
    return 2 * found >= len(comparable) > 0


def _weights(model: Path) -> Iterator[_Weight]:
    """Matrices and filters, which no two trainings share. Depthwise filters have no row for each channel."""
    paths = [model, *filter(Path.is_file, [model.with_suffix(".ptd")])]
    files = [WeightFile(path) for path in paths]
    named = {
        key: (span, path) for path, file in zip(paths, files, strict=True) for key, span in file.named.items()
    }
    offsets = files[0].constant_offsets
    for name, method in read_program(model).methods.items():
        stored = [
            (named.get(value.constant[0]), value.dtype, value.shape)
            for graph in (read_xnnpack_graphs(model, name) if method.delegates else {}).values()
            for node in graph.nodes
            if node.kind in PRODUCTS
            for value in map(graph.values.__getitem__, node.inputs)
            if value.constant
        ]
        for one in (one for one in method.values if isinstance(one, Tensor) and one.constant):
            is_inside = 0 < one.data_index < len(offsets)
            place = (
                (Span(offsets[one.data_index], one.nbytes), model) if is_inside else named.get(one.name or "")
            )
            stored.append((place, one.dtype, one.shape))
        for place, dtype, shape in stored:
            if place and dtype in _TRACEABLE and len(shape) > 1 and 1 < shape[0] < math.prod(shape):
                yield _Weight(*place, _TRACEABLE[dtype], shape)


def _storages(etrecord: Path, opened: ExitStack) -> _Storages:
    """`torch.save` writes a zip archive, with each tensor's bytes as a member, so nothing is unpickled."""
    storages: _Storages = defaultdict(list)
    stream = opened.enter_context(etrecord.open("rb"))
    outer = opened.enter_context(zipfile.ZipFile(stream))
    for member in outer.infolist():
        if not (member.filename.endswith(("_state_dict", "_constants")) and member.file_size):
            continue
        with outer.open(member):  # moves the stream to the member's data
            end = stream.tell() + member.file_size
        # A mapping that ends with the member is an archive too, in which seeking reads nothing.
        is_stored = member.compress_type == zipfile.ZIP_STORED
        source = _Mapped(stream.fileno(), end, access=mmap.ACCESS_READ) if is_stored else outer.open(member)
        inner = opened.enter_context(zipfile.ZipFile(opened.enter_context(source)))  # type: ignore[call-overload]
        for tensor in (one for one in inner.infolist() if "/data/" in one.filename):
            storages[tensor.file_size].append(partial(inner.read, tensor))
    return storages


def _is_among(weight: _Weight, storages: list[Callable[[], bytes]]) -> bool:
    """A lowering may turn its axes, and fuse a batch norm into it, which scales each output's row."""
    own = np.frombuffer(map_file(weight.file), np.uint8, weight.span.size, weight.span.offset).view(
        weight.dtype
    )
    row, counts = len(own) // weight.shape[0], _byte_counts(own)
    for read in storages:
        other = np.frombuffer(read(), weight.dtype)
        if np.array_equal(counts, _byte_counts(other)) or _is_scaled(own[:row], other[:row]):
            return True
    return False


def _byte_counts(values: Array) -> Array:
    return np.histogram(values.view(np.uint8), 256, (0, 256))[0]


def _is_scaled(row: Array, other: Array) -> bool:
    with np.errstate(all="ignore"):
        own, its = (np.sort(np.abs(one.astype(float))) for one in (row, other))
        rounding = 4 * np.finfo(row.dtype).eps if row.dtype.kind == "f" else 0
        return len(row) > 2 and np.allclose(own / own[-1], its / its[-1], rtol=0, atol=rounding)
