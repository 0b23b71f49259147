"""Reads FlatBuffers that may be damaged.

The `flatbuffers` package trusts its input. Here every offset is checked, and the work is limited in
proportion to the file's size, since a few bytes can point at one long vector a million times.
Fields are named by slot: their position in the schema's table, where a union takes two.
"""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from device_agents.errors import UsageError

Bytes = bytes | mmap.mmap

# Writers may share strings and vectors between tables, so honest files can be read more than once over.
_READS_PER_BYTE = 8
_FREE_READS = 1 << 20


class Damaged(Exception):
    """The bytes are not the FlatBuffer that they claim to be."""


class OutOfBounds(Damaged):
    """An offset leads outside the buffer, as it does in one that is cut off."""


def map_file(path: Path) -> Bytes:
    """The file's bytes, of which only those that are touched get read. Unmapped when no longer used."""
    try:
        status = path.stat()
        if not S_ISREG(status.st_mode):
            kind = "a folder" if S_ISDIR(status.st_mode) else "a pipe or a device"
            raise UsageError(f"{path} is {kind}", "Name a regular file.")
        with path.open("rb") as stream:
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if status.st_size else b""
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}", "Check the path.") from error


def require_size(path: Path, data: Bytes, size: int, remedy: str) -> None:
    if len(data) < size:
        raise UsageError(f"{path} is cut off: it has {len(data):,} bytes and needs {size:,}", remedy)


class Buffer:
    """One FlatBuffer, which occupies `data[start:end]`."""

    def __init__(self, data: Bytes, start: int = 0, end: int | None = None) -> None:
        self.data = data
        self.start = start
        self.end = len(data) if end is None else min(end, len(data))
        self._reads_left = _READS_PER_BYTE * max(self.end - start, 0) + _FREE_READS
        self._vtables: dict[int, tuple[int, ...]] = {}

    def root(self) -> "Table":
        return Table(self, self.follow(self.start))

    def claim(self, position: int, size: int) -> None:
        """Check that a range lies inside the buffer, and count it as read."""
        self.check(position, size)
        self.spend(size)

    def spend(self, size: int) -> None:
        self._reads_left -= size
        if self._reads_left < 0:
            raise Damaged("it refers to the same bytes over and over")

    def check(self, position: int, size: int) -> None:
        if position < self.start or position + size > self.end:
            raise OutOfBounds(f"it refers to byte {position + size:,} of {self.end:,}")

    def integer(self, position: int, size: int, signed: bool = False) -> int:
        self.claim(position, size)
        return int.from_bytes(self.data[position : position + size], "little", signed=signed)

    def follow(self, position: int) -> int:
        return position + self.integer(position, 4)

    def vtable(self, position: int) -> tuple[int, ...]:
        """Each slot's offset within its table, which is 0 for an absent field."""
        if position not in self._vtables:
            size = self.integer(position, 2)
            if size < 4 or size % 2:
                raise Damaged(f"the table layout at byte {position:,} has an impossible size")
            self.claim(position, size)
            self._vtables[position] = struct.unpack_from(f"<{size // 2 - 2}H", self.data, position + 4)
        return self._vtables[position]


class Table:
    __slots__ = ("_offsets", "_position", "buffer")

    def __init__(self, buffer: Buffer, position: int) -> None:
        self.buffer = buffer
        self._position = position
        self._offsets = buffer.vtable(position - buffer.integer(position, 4, signed=True))

    def _field(self, slot: int) -> int | None:
        offset = self._offsets[slot] if slot < len(self._offsets) else 0
        return self._position + offset if offset else None

    def unsigned(self, slot: int, size: int) -> int:
        position = self._field(slot)
        return 0 if position is None else self.buffer.integer(position, size)

    def signed(self, slot: int, size: int) -> int:
        position = self._field(slot)
        return 0 if position is None else self.buffer.integer(position, size, signed=True)

    def double(self, slot: int) -> float:
        return float(struct.unpack("<d", self.unsigned(slot, 8).to_bytes(8, "little"))[0])

    def table(self, slot: int) -> "Table | None":
        position = self._field(slot)
        return None if position is None else Table(self.buffer, self.buffer.follow(position))

    def vector(self, slot: int, item_size: int = 1) -> tuple[int, int]:
        """The first item's position, and the number of items."""
        position = self._field(slot)
        if position is None:
            return self.buffer.start, 0
        position = self.buffer.follow(position)
        count = self.buffer.integer(position, 4)
        self.buffer.check(position + 4, count * item_size)
        return position + 4, count

    def string(self, slot: int) -> str:
        position, length = self.vector(slot)
        self.buffer.claim(position, length)
        return self.buffer.data[position : position + length].decode(errors="replace")

    def integers(self, slot: int, code: str) -> tuple[int, ...]:
        """A vector of integers of the type that `struct` calls `code`."""
        size = struct.calcsize(f"<{code}")
        position, count = self.vector(slot, size)
        self.buffer.claim(position, count * size)
        return struct.unpack_from(f"<{count}{code}", self.buffer.data, position)

    def tables(self, slot: int) -> Iterator["Table"]:
        position, count = self.vector(slot, 4)
        for item in range(position, position + 4 * count, 4):
            yield Table(self.buffer, self.buffer.follow(item))
