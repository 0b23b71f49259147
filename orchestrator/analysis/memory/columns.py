"""A timeline's events as one array, since there may be millions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis.memory.vocabulary import MemoryAction, MemoryCategory

Array = NDArray[Any]

ACTIONS = tuple(MemoryAction)
PREEXISTING, CREATE, INCREMENT_VERSION, DESTROY = range(len(ACTIONS))
CATEGORIES = tuple(MemoryCategory)
CATEGORY_CODES = {category: code for code, category in enumerate(CATEGORIES)}

# `position` is the index of the log's record that caused the event.
ROW = np.dtype(
    [
        ("time_ns", "i8"),
        ("bytes", "i8"),
        ("position", "i4"),
        ("block", "i4"),
        ("action", "u1"),
        ("category", "u1"),
    ]
)
_SIGNS = np.array([1, 1, 0, -1], dtype=np.int8)
_CHUNK_ROWS = 1 << 15


def changes(rows: Array) -> Array:
    """What each event adds to the live bytes."""
    signed: Array = rows["bytes"] * _SIGNS[rows["action"]]
    return signed


def chunks(rows: Array) -> Iterator[Array]:
    return (rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS))


def last_of_each(keys: Array) -> Array:
    """The index at which each run of equal keys ends."""
    return np.flatnonzero(np.append(keys[1:] != keys[:-1], len(keys) > 0))


def totals_after(rows: Array, indices: Array) -> Array:
    """Live bytes by category, one line for each of these events."""
    change = changes(rows)
    return np.column_stack(
        [np.cumsum(change * (rows["category"] == code))[indices] for code in range(len(CATEGORIES))]
    )
