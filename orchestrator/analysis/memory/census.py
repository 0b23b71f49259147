"""The runner's lists of resident pages, and how many bytes of any address range they cover."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from orchestrator.analysis.memory.columns import Array
from orchestrator.runfolder import DamagedFile

BASELINE_FILE = "memory_baseline.bin"
PEAK_FILE = "memory_peak.bin"
PAGE = 4096  # larger pages count as several of these
_ROW_BYTES = 24
_MOST_PAGES = 1 << 28


class Region(IntEnum):
    ANONYMOUS = 0
    FILE = 1
    STACK = 2


@dataclass(frozen=True)
class Pages:
    numbers: Array  # ascending
    regions: Array

    @property
    def total_bytes(self) -> int:
        return len(self.numbers) * PAGE

    def of(self, *regions: Region) -> "Pages":
        return self._where(np.isin(self.regions, regions))

    def without(self, other: "Pages") -> "Pages":
        return self._where(~np.isin(self.numbers, other.numbers))

    def bytes_within(self, starts: Array, ends: Array) -> Array:
        covered: Array = self._bytes_below(ends) - self._bytes_below(starts)
        return covered

    def bytes_touching(self, starts: Array, ends: Array) -> int:
        """The bytes of all pages that any of these ranges touches."""
        first = np.searchsorted(self.numbers, starts // PAGE)
        beyond = np.searchsorted(self.numbers, -(-ends // PAGE))
        length = len(self.numbers) + 1
        depth = np.cumsum(np.bincount(first, minlength=length) - np.bincount(beyond, minlength=length))
        return int(np.count_nonzero(depth)) * PAGE

    def _bytes_below(self, addresses: Array) -> Array:
        page, offset = np.divmod(addresses, PAGE)
        before = np.searchsorted(self.numbers, page)
        is_resident = np.append(self.numbers, -1)[before] == page
        below: Array = before * PAGE + offset * is_resident
        return below

    def _where(self, wanted: Array) -> "Pages":
        return Pages(self.numbers[wanted], self.regions[wanted])


def read_census(path: Path) -> Pages:
    if len(content := path.read_bytes()) % _ROW_BYTES:
        raise DamagedFile(path, "it is cut off")
    starts, ends, regions = np.frombuffer(content, dtype="<i8").reshape(-1, 3).T
    counts = (ends - starts) // PAGE
    if len(counts) == 0 or counts.min() < 0 or counts.sum(dtype=float) > _MOST_PAGES:
        raise DamagedFile(path, "it is no list of pages")
    numbers = np.arange(counts.sum()) + np.repeat(starts // PAGE - (np.cumsum(counts) - counts), counts)
    # The map of the address space can change while it is read, and then shows a range twice.
    numbers, kept = np.unique(numbers, return_index=True)
    return Pages(numbers, np.repeat(regions.astype(np.uint8), counts)[kept])
