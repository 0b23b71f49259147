"""The flat timeline of a memory pass, as Python code sees it."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from orchestrator.analysis.memory import pytorch_files
from orchestrator.analysis.memory.columns import ACTIONS, CATEGORIES, chunks
from orchestrator.analysis.memory.recording import Recording
from orchestrator.analysis.memory.vocabulary import MemoryAction, MemoryBlock, MemoryCategory, MemoryEvent

__all__ = ["MemoryAction", "MemoryBlock", "MemoryCategory", "MemoryEvent", "MemoryTimeline"]


class MemoryTimeline:
    """Every change to the process's memory, in order. Iterate over it for `MemoryEvent`s."""

    def __init__(self, recording: Recording, dropped_events: int) -> None:
        self._recording = recording
        self.dropped_events = dropped_events  # above 0, the log was full and the timeline ends early

    def __len__(self) -> int:
        return len(self._recording.rows)

    def __iter__(self) -> Iterator[MemoryEvent]:
        describe = lru_cache(maxsize=1 << 16)(self._recording.blocks.describe)
        for chunk in chunks(self._recording.rows):
            for time_ns, size, _, block, action, category in chunk.tolist():
                yield MemoryEvent(time_ns, ACTIONS[action], describe(block), size, CATEGORIES[category])

    def export_raw(self, path: str | os.PathLike[str]) -> None:
        """Writes PyTorch's rows of `[t, action, bytes, category]`; compressed if `path` ends in `.gz`."""
        pytorch_files.write_raw(Path(path), self._recording.rows)

    def export_summed(self, path: str | os.PathLike[str]) -> None:
        """Writes PyTorch's `[times, sizes]`; compressed if `path` ends in `.gz`."""
        pytorch_files.write_summed(Path(path), self._recording.rows)
