"""Blanks the data in the stacks that `perf record --call-graph dwarf` copies into `perf.data`.

A stack holds variables, and whatever registers were saved there, weights included. Unwinding needs only
its addresses, so the recording still gives the same callers.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_MAGIC = b"PERFILE2"
_SAMPLE, _MAPPINGS = 9, (1, 10)
# Bits of an event's `sample_type`. Each of the first adds eight bytes to the start of a sample.
_PLAIN_FIELDS = sum(1 << bit for bit in (0, 1, 2, 3, 6, 7, 8, 9, 16))
_CALLCHAIN, _REGISTERS, _STACK = 1 << 5, 1 << 12, 1 << 13
_ABI_32 = 1
_REGION_BITS = 24  # stacks grow, so a word near a mapping counts as an address too
_KERNEL = 1 << 56


class _Record(NamedTuple):
    kind: int
    start: int  # after its header
    end: int


def without_stack_data(recording: bytes) -> bytes:
    """Any other file is returned as it is. Raises `ValueError` for one whose stacks cannot be found."""
    if not recording.startswith(_MAGIC):
        return recording
    try:
        entry, first, size, start, length = struct.unpack_from("<5Q", recording, 16)
        events = (struct.unpack_from("<24xQ48xQ", recording, at) for at in range(first, first + size, entry))
        if (event := next((one for one in events if one[0] & _STACK), None)) is None:
            return recording
        # A perf that was killed has not written the length.
        records = list(_records(recording, start, start + length if length else len(recording)))
        regions, blanked = _mapped_regions(recording, records), bytearray(recording)
        for record in (record for record in records if record.kind == _SAMPLE):
            _blank_sample(memoryview(blanked)[record.start : record.end], event[0], event[1], regions)
    except (struct.error, TypeError, IndexError) as error:
        raise ValueError(f"the recording is damaged: {error}") from error
    return bytes(blanked)


def _records(recording: bytes, position: int, end: int) -> Iterator[_Record]:
    while position < end:
        kind, size = struct.unpack_from("<I2xH", recording, position)
        if size < 8 or position + size > len(recording):
            raise ValueError("the recording is cut off")
        yield _Record(kind, position + 8, position + size)
        position += size


def _mapped_regions(recording: bytes, records: list[_Record]) -> set[int]:
    regions: set[int] = set()
    for record in (record for record in records if record.kind in _MAPPINGS):
        address, length = struct.unpack_from("<8xQQ", recording, record.start)
        if address < _KERNEL and length < 1 << 40:
            regions.update(range((address >> _REGION_BITS) - 1, (address + length >> _REGION_BITS) + 2))
    return regions


def _blank_sample(sample: memoryview, fields: int, registers: int, regions: set[int]) -> None:
    words, place, abi = sample.cast("Q"), (fields & _PLAIN_FIELDS).bit_count(), 0
    if fields & _CALLCHAIN:
        place += 1 + words[place]
    if fields & _REGISTERS:
        abi, place = words[place], place + 1
        count = registers.bit_count() if abi else 0
        _keep_addresses(sample[8 * place : 8 * (place + count)], "Q", regions)
        place += count
    stack = sample[8 * (place + 1) :][: words[place]]
    _keep_addresses(stack, "I" if abi == _ABI_32 else "Q", regions)


def _keep_addresses(memory: memoryview, code: str, regions: set[int]) -> None:
    layout = f"<{len(memory) // struct.calcsize(code)}{code}"
    kept = [word if word >> _REGION_BITS in regions else 0 for word in struct.unpack(layout, memory)]
    struct.pack_into(layout, memory, 0, *kept)
