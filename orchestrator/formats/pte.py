"""Reads ExecuTorch programs (`.pte`) and their weight files (`.ptd`), without torch or the weights."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from device_agents.errors import UsageError
from orchestrator.formats import pte_methods, xnnpack
from orchestrator.formats.flatbuffer import Buffer, Bytes, Damaged, OutOfBounds, Table, map_file, require_size
from orchestrator.formats.identify import wrong_kind
from orchestrator.formats.program import Delegate, Program

_IDENTIFIER = b"ET12"
_PLANS, _CONSTANT_BUFFERS, _INLINE_BLOBS, _SEGMENTS, _CONSTANT_SEGMENT, _, _NAMED_DATA = range(1, 8)
_PTD_SEGMENTS, _PTD_NAMED_DATA = 1, 2
_OLD_PTD_ALIGNMENT, _OLD_PTD_SEGMENTS = 1, 3
_XNNPACK_OUTPUTS, _XNNPACK_CONSTANTS, _XNNPACK_KEY = 5, 8, 2
EXPORT_AGAIN = "Export it again with ExecuTorch 1.x."
_COPY_AGAIN = "Copy, download or export it again."


@dataclass(frozen=True)
class ProgramSummary:
    methods: tuple[str, ...]
    getters: tuple[str, ...]  # the methods that compute nothing, such as an LLM's `get_max_seq_len`
    program_size: int  # the bytes at the file's start that `read_program` needs
    backends: tuple[str, ...]
    operators: tuple[str, ...]
    external_tensors: tuple[str, ...]  # keys that a .ptd must supply, to CPU kernels or to XNNPACK
    inline_constants: bool  # the layout of old exporters, which the published runtime refuses
    valueless_inputs: Mapping[str, int]  # by method, an argument that is used and was stored without a value


@dataclass(frozen=True)
class Compiled:
    """What a backend made of one partition: `data[start:start + size]`, and the options for it."""

    backend: str
    data: Bytes
    start: int
    size: int
    specs: Mapping[str, bytes]


def check_program(path: Path) -> ProgramSummary:
    """Raises `UsageError` with the cause unless `path` is a whole `.pte`."""
    with _opened(path) as file:
        file.check_complete()
        plans = list(file.root.tables(_PLANS))
        if not plans:
            raise UsageError(f"{path} holds no method", "Export the model again.")
        constants = file.root.table(_CONSTANT_SEGMENT)
        backends = {d.string(0) for plan in plans for d in plan.tables(pte_methods.PLAN_DELEGATES)}
        operators = {name for plan in plans for name in pte_methods.operator_names(plan)}
        return ProgramSummary(
            methods=tuple(plan.string(pte_methods.PLAN_NAME) for plan in plans),
            getters=tuple(
                plan.string(pte_methods.PLAN_NAME) for plan in filter(pte_methods.is_getter, plans)
            ),
            program_size=file.program_size,
            backends=tuple(sorted(backends)),
            operators=tuple(sorted(operators)),
            external_tensors=tuple(sorted({key for plan in plans for key in file.external_keys(plan)})),
            inline_constants=not (constants and constants.vector(1, 8)[1]),
            valueless_inputs={
                plan.string(pte_methods.PLAN_NAME): place
                for plan in plans
                if (place := pte_methods.valueless_input(plan)) is not None
            },
        )


def read_program(path: Path) -> Program:
    """Decodes a `.pte`, or just its first `program_size` bytes. Raises `UsageError`."""
    with _opened(path) as file:
        return file.decode()


def without_weights(path: Path) -> bytes:
    """What `read_program` needs of a `.pte`. Raises `UsageError`."""
    with _opened(path) as file:
        return file.without_weights()


@contextmanager
def compiled_delegates(path: Path) -> Iterator[Iterator[Compiled]]:
    """Those of every method. Damage that is met inside the block raises `UsageError` too."""
    with _opened(path) as file:
        plans = file.root.tables(_PLANS)
        yield (file.compiled(one) for plan in plans for one in plan.tables(pte_methods.PLAN_DELEGATES))


def read_xnnpack_graphs(path: Path, method: str) -> dict[int, xnnpack.Graph]:
    """By the index of the delegate, from a whole `.pte`. Raises `UsageError`."""
    with _opened(path) as file:
        plans = (plan for plan in file.root.tables(_PLANS) if plan.string(pte_methods.PLAN_NAME) == method)
        roots = (file.xnnpack_graph(one) for plan in plans for one in plan.tables(pte_methods.PLAN_DELEGATES))
        return {index: xnnpack.read_graph(root) for index, root in enumerate(roots) if root}


def read_data_keys(path: Path) -> dict[str, int]:
    """The entries of a `.ptd`, with their sizes. Raises `UsageError` unless it is a whole one."""
    data = map_file(path)
    if data[4:12] != b"FT01FH01":
        raise wrong_kind(path, data, "an ExecuTorch weights file (.ptd)", _COPY_AGAIN)
    require_size(path, data, 48, _COPY_AGAIN)
    segment_base, segment_bytes = struct.unpack_from("<QQ", data, 32)
    require_size(path, data, segment_base + segment_bytes if segment_bytes else 0, _COPY_AGAIN)
    try:
        root = Buffer(data).root()
        if root.vector(_OLD_PTD_SEGMENTS, 4)[1] and root.unsigned(_OLD_PTD_ALIGNMENT, 4).bit_count() == 1:
            raise UsageError(f"{path} is too old: its layout is from before ExecuTorch 1.0", EXPORT_AGAIN)
        return _named_sizes(root, _PTD_NAMED_DATA, _segments(root, _PTD_SEGMENTS))
    except Damaged as error:
        raise UsageError(f"{path} is damaged: {error}", _COPY_AGAIN) from error


@contextmanager
def _opened(path: Path) -> Iterator["_ProgramFile"]:
    data = map_file(path)
    identifier = bytes(data[4:8])
    if identifier != _IDENTIFIER and identifier[:2] == b"ET" and identifier[2:].isdigit():
        raise UsageError(
            f"{path} is in .pte format {identifier.decode()}, and ExecuTorch 1.x reads only ET12",
            EXPORT_AGAIN,
        )
    if identifier != _IDENTIFIER:
        raise wrong_kind(path, data, "an ExecuTorch program", "Name a .pte; `orchestrate export` makes one.")
    try:
        yield _ProgramFile(path, data)
    except Damaged as error:
        # Only the extended header states a size, so without one the two causes look alike.
        maybe_cut = isinstance(error, OutOfBounds) and data[8:12] != b"eh00"
        cause = "cut off or damaged" if maybe_cut else "damaged"
        raise UsageError(f"{path} is {cause}: {error}", _COPY_AGAIN) from error


class _ProgramFile:
    def __init__(self, path: Path, data: Bytes) -> None:
        self._path = path
        self._data = data
        self._has_header = data[8:12] == b"eh00"
        self.program_size, self._segment_base = len(data), 0
        if self._has_header:
            require_size(path, data, 32, _COPY_AGAIN)
            self.program_size, self._segment_base = struct.unpack_from("<QQ", data, 16)
            require_size(path, data, self.program_size, _COPY_AGAIN)
        self.root = Buffer(data, end=self.program_size).root()
        self._segments = _segments(self.root, _SEGMENTS)
        self._named_data = _named_sizes(self.root, _NAMED_DATA, self._segments)
        self._inline_blobs = [blob.vector(0) for blob in self.root.tables(_INLINE_BLOBS)]

    def check_complete(self) -> None:
        ends = [self._segment_base + offset + size for offset, size in self._segments if size]
        require_size(self._path, self._data, max(ends, default=0), _COPY_AGAIN)
        if not self._has_header:
            self.decode()

    def decode(self) -> Program:
        methods = [pte_methods.read_method(plan, self._delegates(plan)) for plan in self.root.tables(_PLANS)]
        constant_bytes = sum(buffer.vector(0)[1] for buffer in self.root.tables(_CONSTANT_BUFFERS))
        constants = self.root.table(_CONSTANT_SEGMENT)
        if constants and constants.vector(1, 8)[1] > 1:  # the first offset is a placeholder
            constant_bytes += _entry(self._segments, constants.unsigned(0, 4))[1]
        return Program(
            methods={method.name: method for method in methods},
            program_size=self.program_size,
            segments=tuple(size for _, size in self._segments),
            constant_bytes=constant_bytes,
            named_data=self._named_data,
        )

    def without_weights(self) -> bytes:
        """Segments, which hold all named data, are cut off. Inline data is zeroed, so that offsets hold."""
        kept = bytearray(self._data[: self.program_size])
        constants = [buffer.vector(0) for buffer in self.root.tables(_CONSTANT_BUFFERS)]
        for start, size in (*constants, *self._inline_blobs):
            self.root.buffer.spend(size)
            kept[start : start + size] = bytes(size)
        for plan in self.root.tables(_PLANS):
            for table in plan.tables(pte_methods.PLAN_DELEGATES):
                (start, size), outputs = self._blob(table), self._delegate(table).output_count
                if outputs is not None and start + size <= len(kept):
                    blob = _empty_xnnpack_blob(outputs)[:size]
                    kept[start : start + len(blob)] = blob
        return bytes(kept)

    def external_keys(self, plan: Table) -> Iterator[str]:
        yield from pte_methods.external_tensor_names(plan)
        for delegate in plan.tables(pte_methods.PLAN_DELEGATES):
            if graph := self.xnnpack_graph(delegate):
                keys = [constant.string(_XNNPACK_KEY) for constant in graph.tables(_XNNPACK_CONSTANTS)]
                self.root.buffer.spend(sum(4 + len(key) for key in keys))
                yield from (key for key in keys if key and key not in self._named_data)

    def compiled(self, delegate: Table) -> Compiled:
        specs = {spec.string(0): bytes(spec.integers(1, "B")) for spec in delegate.tables(2)}
        return Compiled(delegate.string(0), self._data, *self._blob(delegate), specs)

    def _delegates(self, plan: Table) -> tuple[Delegate, ...]:
        tables = plan.tables(pte_methods.PLAN_DELEGATES)
        return tuple(self._delegate(table) for table in tables)

    def _delegate(self, table: Table) -> Delegate:
        graph = self.xnnpack_graph(table)
        outputs = graph.vector(_XNNPACK_OUTPUTS, 4)[1] if graph else None
        return Delegate(table.string(0), self._blob(table)[1], outputs)

    def _blob(self, delegate: Table) -> tuple[int, int]:
        """The position in the file, and the size, of what a backend compiled."""
        reference = delegate.table(1)
        if reference is None:
            raise Damaged("a delegate has no data")
        index = reference.unsigned(1, 4)
        if reference.unsigned(0, 1) == 0:
            return _entry(self._inline_blobs, index)
        offset, size = _entry(self._segments, index)
        return self._segment_base + offset, size

    def xnnpack_graph(self, delegate: Table) -> Table | None:
        """Nothing for another backend, or where the file stops before its segments."""
        start, size = self._blob(delegate)
        header = self._data[start : start + min(size, 18)] if start < len(self._data) else b""
        if delegate.string(0) != xnnpack.BACKEND or len(header) < 18 or header[4:8] != b"XH00":
            return None
        offset, length = struct.unpack_from("<II", header, 10)
        return Buffer(self._data, start + offset, start + min(offset + length, size)).root()


def _empty_xnnpack_blob(outputs: int) -> bytes:
    """It states only how many of the call's arguments are outputs."""
    layout = struct.pack("<8H", 16, 8, *[0] * _XNNPACK_OUTPUTS, 4)
    graph = struct.pack("<I", 20) + layout + struct.pack("<iII", 16, 4, outputs) + bytes(4 * outputs)
    return struct.pack("<4x4sHII2x", b"XH00", 20, 20, len(graph)) + graph


def _segments(root: Table, slot: int) -> list[tuple[int, int]]:
    return [(segment.unsigned(0, 8), segment.unsigned(1, 8)) for segment in root.tables(slot)]


def _named_sizes(root: Table, slot: int, segments: list[tuple[int, int]]) -> dict[str, int]:
    return {entry.string(0): _entry(segments, entry.unsigned(1, 4))[1] for entry in root.tables(slot)}


def _entry(places: list[tuple[int, int]], index: int) -> tuple[int, int]:
    if index >= len(places):
        raise Damaged(f"it refers to data segment {index} of {len(places)}")
    return places[index]
