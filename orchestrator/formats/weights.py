"""Where a `.pte` or a `.ptd` stores each of its weights."""

import hashlib
import struct
from pathlib import Path
from typing import NamedTuple

from orchestrator.formats.flatbuffer import Buffer, map_file

_PTE_SEGMENTS, _PTE_CONSTANTS, _PTE_NAMED_DATA = 4, 5, 7
_PTD_SEGMENTS, _PTD_NAMED_DATA = 1, 2
_SAMPLES, _SAMPLE_BYTES = 64, 256


class Span(NamedTuple):
    offset: int
    size: int


class WeightFile:
    """For a file that has passed its reader's checks."""

    def __init__(self, path: Path) -> None:
        self._data = data = map_file(path)
        self.named: dict[str, Span] = {}
        self.constant_segment: Span | None = None  # the weights of CPU kernels, which load as one block
        self.constant_offsets: tuple[int, ...] = ()  # in the file, by a tensor's `data_index`
        is_program = data[4:6] == b"ET"
        if is_program and data[8:12] != b"eh00":
            return
        (base,) = struct.unpack_from("<Q", data, 24 if is_program else 32)
        root = Buffer(data).root()
        tables = root.tables(_PTE_SEGMENTS if is_program else _PTD_SEGMENTS)
        segments = [Span(base + table.unsigned(0, 8), table.unsigned(1, 8)) for table in tables]
        entries = root.tables(_PTE_NAMED_DATA if is_program else _PTD_NAMED_DATA)
        self.named = {entry.string(0): segments[entry.unsigned(1, 4)] for entry in entries}
        constants = root.table(_PTE_CONSTANTS) if is_program else None
        if constants and len(offsets := constants.integers(1, "Q")) > 1:  # the first is a placeholder
            self.constant_segment = segment = segments[constants.unsigned(0, 4)]
            self.constant_offsets = tuple(segment.offset + offset for offset in offsets)

    def fingerprint(self, span: Span) -> tuple[int, bytes]:
        """Equal for copies of one tensor. It samples, so that gigabytes need not be read."""
        end = span.offset + span.size
        starts = range(span.offset, end, max(_SAMPLE_BYTES, span.size // _SAMPLES))
        sampled = b"".join(self._data[start : min(start + _SAMPLE_BYTES, end)] for start in starts)
        return span.size, hashlib.sha256(sampled).digest()
