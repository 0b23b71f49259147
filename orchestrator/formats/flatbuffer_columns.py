"""Reads one field of many FlatBuffer tables at once, with the same checks as `flatbuffer.py`."""

import numpy as np
from numpy.typing import NDArray

from orchestrator.formats.flatbuffer import Bytes, Damaged, OutOfBounds

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def gather(data: Bytes, positions: Integers, dtype: str) -> Integers:
    """The little-endian integer at each position, aligned or not."""
    if not len(positions):
        return np.zeros(0, np.int64)
    places = len(data) - np.dtype(dtype).itemsize + 1
    if positions.min() < 0 or positions.max() >= places:
        raise OutOfBounds(f"it refers to data outside its {len(data):,} bytes")
    at_every_byte = np.ndarray((places,), dtype, data, strides=(1,))
    return at_every_byte[positions].astype(np.int64)


def follow(data: Bytes, references: Integers) -> Integers:
    return references + gather(data, references, "<u4")


class Tables:
    """Tables of one type. Every result has a row for each, unless it says otherwise."""

    def __init__(self, data: Bytes, positions: Integers) -> None:
        self._data = data
        self._positions = positions
        vtables, self._layouts = np.unique(positions - gather(data, positions, "<i4"), return_inverse=True)
        self._vtables = vtables
        self._vtable_sizes = gather(data, vtables, "<u2")
        if ((self._vtable_sizes < 4) | (self._vtable_sizes % 2 == 1)).any():
            raise Damaged("a table layout has an impossible size")

    def _offsets(self, slot: int) -> Integers:
        entry = 4 + 2 * slot
        offsets = np.zeros(len(self._vtables), np.int64)
        listed = self._vtable_sizes > entry
        offsets[listed] = gather(self._data, self._vtables[listed] + entry, "<u2")
        return offsets[self._layouts]

    def scalars(self, slot: int, dtype: str, default: int = 0) -> Integers:
        offsets = self._offsets(slot)
        present = offsets != 0
        values = np.full(len(offsets), default, np.int64)
        values[present] = gather(self._data, (self._positions + offsets)[present], dtype)
        return values

    def targets(self, slot: int) -> Integers:
        """Where a table, vector or string field lies, or 0 where it is absent."""
        offsets = self._offsets(slot)
        present = offsets != 0
        targets = np.zeros(len(offsets), np.int64)
        targets[present] = follow(self._data, (self._positions + offsets)[present])
        return targets


def lengths(data: Bytes, vectors: Integers, item_size: int) -> Integers:
    """The number of items in the vectors or strings that `Tables.targets` found."""
    counts = np.zeros(len(vectors), np.int64)
    present = vectors != 0
    counts[present] = gather(data, vectors[present], "<u4")
    if (vectors + 4 + counts * item_size > len(data)).any():
        raise OutOfBounds("a list or a name runs past its end")
    return counts
