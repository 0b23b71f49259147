"""One launch of the memory pass, with the log's blocks and the plan's tensors merged into flat events."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from device_agents.contract import Json
from orchestrator.analysis.memory.arena_events import arena_events
from orchestrator.analysis.memory.blocks import Blocks
from orchestrator.analysis.memory.columns import CREATE, DESTROY, PREEXISTING, ROW, Array, changes
from orchestrator.analysis.memory.lifetimes import PlannedTensor
from orchestrator.analysis.memory.log import read_log
from orchestrator.formats.program import Method
from orchestrator.readings.weights import Weights


@dataclass(frozen=True)
class Recording:
    blocks: Blocks
    rows: Array  # of ROW, in the order that they happened

    def live_bytes(self, row_count: int) -> Array:
        """Each block's size after this many events; 0 for those that are not live."""
        rows = self.rows[:row_count]
        return np.bincount(rows["block"], changes(rows), minlength=len(self.blocks)).astype(np.int64)


def read_recording(
    folder: Path,
    reported: Json,
    method: Method | None,
    tensors: Sequence[PlannedTensor],
    weights: Weights | None = None,
) -> Recording:
    """`reported` is the `memory` object of the runner's result."""
    log = read_log(folder, reported["stored_events"], method)
    blocks = Blocks(log, reported["arenas"], tensors if reported["tracer"] else [], weights)
    rows = np.concatenate([_block_events(blocks), *arena_events(blocks)])
    rows = rows[np.argsort(rows["position"], kind="stable")]
    rows["category"] = blocks.categories[rows["block"]]
    rows["time_ns"] = log.records["time_ns"][rows["position"]]
    before = rows[: np.searchsorted(rows["position"], log.start)]
    before["time_ns"], before["action"] = -1, PREEXISTING
    return Recording(blocks, rows)


def _block_events(blocks: Blocks) -> Array:
    records = blocks.log.records
    created = len(blocks.created)
    rows = np.zeros(created + len(blocks.releases), dtype=ROW)
    rows["position"] = np.concatenate([blocks.created, blocks.releases])
    rows["block"] = np.concatenate([np.arange(created, dtype=np.uint32), records["detail"][blocks.releases]])
    rows["action"][:created], rows["action"][created:] = CREATE, DESTROY
    rows["bytes"] = records["size"][rows["position"]]
    return np.delete(rows, [arena.block for arena in blocks.arenas.values()])
