"""The two file forms of PyTorch's `export_memory_timeline`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from orchestrator.analysis.memory.columns import (
    CATEGORIES,
    DESTROY,
    INCREMENT_VERSION,
    Array,
    changes,
    chunks,
    last_of_each,
)
from orchestrator.analysis.memory.output import write_pieces
from orchestrator.analysis.memory.vocabulary import MemoryCategory

_UNKNOWN = 7
_INDEX_IN_PYTORCH = {
    MemoryCategory.PARAMETER: 0,
    MemoryCategory.STATE: 1,  # OPTIMIZER_STATE, PyTorch's only category that changes and lasts
    MemoryCategory.INPUT: 2,
    MemoryCategory.TEMPORARY: 3,
    MemoryCategory.ACTIVATION: 4,
}
_INDICES = np.array([_INDEX_IN_PYTORCH.get(category, _UNKNOWN) for category in CATEGORIES])


def write_raw(path: Path, rows: Array) -> None:
    write_pieces(path, _json_list(map(_raw_lines, chunks(rows)), "[%d,%d,%d,%d]"))


def _raw_lines(rows: Array) -> Array:
    # A new version is two lines: the old one's bytes go, and the new one's come.
    line_counts = 1 + (rows["action"] == INCREMENT_VERSION)
    lines = np.column_stack([rows["time_ns"], rows["action"] + 1, rows["bytes"], _INDICES[rows["category"]]])
    lines = np.repeat(lines, line_counts, axis=0)
    first_lines = np.cumsum(line_counts) - line_counts
    lines[first_lines[np.isin(rows["action"], (INCREMENT_VERSION, DESTROY))], 2] *= -1
    return lines


def write_summed(path: Path, rows: Array) -> None:
    microseconds = rows["time_ns"] // 1000
    ends = last_of_each(microseconds)
    times = microseconds[ends]
    # As in PyTorch, what was there before has a line of its own, at the time of the first event.
    times[times < 0] = times[times >= 0][:1].sum()
    sizes = _json_list(_summed_lines(rows, ends), "[0,%d,%d,%d,%d,%d,0,0,%d]")
    write_pieces(path, chain("[", _json_list(chunks(times), "%d"), ",", sizes, "]"))


def _summed_lines(rows: Array, ends: Array) -> Iterator[Array]:
    used = np.unique(_INDICES)
    totals, start = np.zeros(len(used), dtype=np.int64), 0
    for chunk in chunks(rows):
        by_column = changes(chunk)[:, None] * (_INDICES[chunk["category"]][:, None] == used)
        running = totals + np.cumsum(by_column, axis=0)
        first, last = np.searchsorted(ends, [start, start + len(chunk)])
        yield running[ends[first:last] - start]
        totals, start = running[-1], start + len(chunk)


def _json_list(parts: Iterable[Array], item: str) -> Iterator[str]:
    """One format operation for a whole part is several times faster than `json`."""
    yield "["
    separator = ""
    for part in parts:
        if len(part):
            yield separator + ",".join([item] * len(part)) % tuple(part.ravel().tolist())
            separator = ","
    yield "]"
