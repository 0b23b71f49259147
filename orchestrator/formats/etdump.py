"""Reads the timed events of an ETDump into columns, by the slots of `etdump_schema_flatcc.fbs`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from device_agents.errors import UsageError
from orchestrator.formats.flatbuffer import Buffer, Bytes, Damaged, OutOfBounds, map_file, require_size
from orchestrator.formats.flatbuffer_columns import Flags, Integers, Tables, follow, lengths
from orchestrator.formats.identify import wrong_kind

KERNEL_CALL = "OPERATOR_CALL"
KERNEL_PREFIX = "native_call_"  # of the event that a kernel adds inside its KERNEL_CALL
DELEGATE_CALL = "DELEGATE_CALL"
INFERENCE = "Method::execute"

_DUMP_BLOCKS = 1
_BLOCK_NAME, _BLOCK_EVENTS = 0, 3
_EVENT_PROFILE = 0
_NAME, _CHAIN, _INSTRUCTION, _DELEGATE_ID, _DELEGATE_NAME, _METADATA, _START, _END = range(8)

_EVENTS_AT_ONCE = 1 << 15
_SMALLEST_ENTRY_BYTES = 8  # a reference, and the table that it leads to
_LONGEST_NAME_BYTES = 16384  # a delegate may describe an operator in its name, with all its arguments
_CLOCK_32_BITS = 1 << 32
_COPY_AGAIN = "Copy it from the device again, in binary mode (`adb pull`, not `adb shell cat`)."


@dataclass(frozen=True)
class ETDump:
    """A row for each profile event, in the file's order, which is the order in which they were logged."""

    names: list[str]
    block_names: Integers  # indexes `names`; a row for each block
    block: Integers
    name: Integers  # indexes `names`
    chain: Integers  # -1 outside any instruction
    instruction: Integers
    in_delegate: Flags  # a delegate reported it, about one of its own operators
    start: Integers  # ticks, which are nanoseconds on Linux, Android and Apple's systems
    end: Integers
    untimed_events: int  # allocation and debug events, which are left out
    # Of an accelerator's operators, once their backend has read them; -1 for other rows.
    track: Integers | None = None  # indexes `names`
    cycles: Integers | None = None

    def __len__(self) -> int:
        return len(self.name)

    def named(self, name: str) -> Flags:
        """Which rows are the runtime's events of this name."""
        found: Flags = (
            self.name == (self.names.index(name) if name in self.names else -1)
        ) & ~self.in_delegate
        return found


def read_etdump(path: Path) -> ETDump:
    """Raises `UsageError` with the cause unless `path` is a whole ETDump."""
    data = map_file(path)
    size_prefixed = data[8:12] == b"ED00"  # as the runtime writes it, but not ExecuTorch's Python
    if not size_prefixed and data[4:8] != b"ED00":
        raise wrong_kind(path, data, "an ETDump", "Name a file that ExecuTorch's ETDumpGen wrote.")
    if size_prefixed:
        require_size(path, data, 4 + int.from_bytes(data[:4], "little"), _COPY_AGAIN)
    try:
        return _decode(data, 4 if size_prefixed else 0)
    except Damaged as error:
        cause = "cut off or damaged" if isinstance(error, OutOfBounds) and not size_prefixed else "damaged"
        raise UsageError(f"{path} is {cause}: {error}", _COPY_AGAIN) from error


class _Names:
    """Numbers the distinct strings of a file. Number 0 is the empty one."""

    def __init__(self, data: Bytes) -> None:
        self._data = data
        self._numbers = {b"": 0}
        self._bytes_left = len(data)

    def of_strings(self, strings: Integers) -> Integers:
        places, rows = np.unique(strings, return_inverse=True)
        sizes = np.minimum(lengths(self._data, places, 1), _LONGEST_NAME_BYTES)
        data, numbers = self._data, self._numbers
        spans = zip((places + 4).tolist(), (places + 4 + sizes).tolist(), strict=True)
        known = len(numbers)
        found = np.array([numbers.setdefault(data[a:b], len(numbers)) for a, b in spans], np.int64)
        distinct, first = np.unique(found, return_index=True)
        self._bytes_left -= int(sizes[first[distinct >= known]].sum())
        if self._bytes_left < 0:
            raise Damaged("its names overlap")
        return found[rows]

    def of_integers(self, values: Integers) -> Integers:
        distinct, rows = np.unique(values, return_inverse=True)
        found = [self._numbers.setdefault(b"%d" % value, len(self._numbers)) for value in distinct.tolist()]
        return np.array(found, np.int64)[rows]

    def decoded(self) -> list[str]:
        return [name.decode(errors="replace") for name in self._numbers]


def _decode(data: Bytes, root: int) -> ETDump:
    first_block, block_count = Buffer(data, root).root().vector(_DUMP_BLOCKS, 4)
    _check_count(data, block_count)
    names = _Names(data)
    block_names, vectors = np.zeros(block_count, np.int64), np.zeros(block_count, np.int64)
    for rows in _batches(block_count):
        blocks = Tables(data, follow(data, first_block + 4 * rows))
        block_names[rows] = names.of_strings(blocks.targets(_BLOCK_NAME))
        vectors[rows] = blocks.targets(_BLOCK_EVENTS)
    counts = lengths(data, vectors, 4)
    total = int(counts.sum())
    _check_count(data, block_count + total)
    firsts = np.cumsum(counts) - counts

    # Untouched pages of these cost nothing, so a damaged file fails before it has taken much memory.
    columns = np.empty((6, total), np.int64)
    in_delegate = np.empty(total, np.bool_)
    filled = 0
    for rows in _batches(total):
        block = np.searchsorted(firsts, rows, "right") - 1
        events = Tables(data, follow(data, vectors[block] + 4 + 4 * (rows - firsts[block])))
        profiles = events.targets(_EVENT_PROFILE)
        timed = profiles != 0
        part = slice(filled, filled + int(timed.sum()))
        in_delegate[part], fields = _profile_events(Tables(data, profiles[timed]), names)
        columns[:, part] = (block[timed], *fields)
        filled = part.stop
    block, name, chain, instruction, start, end = columns[:, :filled]
    _repair_times(start, end, ~in_delegate[:filled])
    return ETDump(
        names=names.decoded(),
        block_names=block_names,
        block=block,
        name=name,
        chain=chain,
        instruction=instruction,
        in_delegate=in_delegate[:filled],
        start=start,
        end=end,
        untimed_events=total - filled,
    )


def _batches(count: int) -> Iterator[Integers]:
    for first in range(0, count, _EVENTS_AT_ONCE):
        yield np.arange(first, min(first + _EVENTS_AT_ONCE, count), dtype=np.int64)


def _check_count(data: Bytes, entries: int) -> None:
    if entries * _SMALLEST_ENTRY_BYTES > len(data):
        raise Damaged(f"it lists {entries:,} entries, which {len(data):,} bytes cannot hold")


def _profile_events(events: Tables, names: _Names) -> tuple[Flags, tuple[Integers, ...]]:
    """Names events as Inspector does: by the delegate's number, else the delegate's name, else their own."""
    name = names.of_strings(events.targets(_DELEGATE_NAME))
    delegate_id = events.scalars(_DELEGATE_ID, "<i4", -1)
    numbered = delegate_id != -1
    name[numbered] = names.of_integers(delegate_id[numbered])
    in_delegate = name != 0
    name[~in_delegate] = names.of_strings(events.targets(_NAME)[~in_delegate])
    start, end = events.scalars(_START, "<i8"), events.scalars(_END, "<i8")
    if ((start | end) >> 62).any():
        raise Damaged("an event has an impossible time")
    if ((start > end) & (start >= _CLOCK_32_BITS)).any():
        raise Damaged("an event ends before it starts")
    chain, instruction = events.scalars(_CHAIN, "<i4"), events.scalars(_INSTRUCTION, "<i4", -1)
    return in_delegate, (name, chain, instruction, start, end)


def _repair_times(start: Integers, end: Integers, from_runtime: Flags) -> None:
    """Unwraps the 32-bit cycle counter of a microcontroller. Logging order is the order of the ends."""
    if not len(end) or max(start.max(), end.max()) >= _CLOCK_32_BITS:
        end[start > end] += _CLOCK_32_BITS
        return
    duration = (end - start) % _CLOCK_32_BITS
    rows = np.flatnonzero(from_runtime)
    wrapped = np.zeros(len(end), np.int64)
    wrapped[rows[1:]] = np.diff(end[rows]) < -(_CLOCK_32_BITS // 2)
    end += np.cumsum(wrapped) * _CLOCK_32_BITS
    start[:] = end - duration
