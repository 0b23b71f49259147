"""Explains the two peaks, of the heap and of resident memory, and a heap that keeps growing."""

from collections import Counter
from pathlib import Path

import numpy as np

from orchestrator.analysis.memory.blocks import Blocks
from orchestrator.analysis.memory.census import BASELINE_FILE, PEAK_FILE, Pages, Region, read_census
from orchestrator.analysis.memory.columns import CATEGORIES, Array, changes
from orchestrator.analysis.memory.log import STEADY_STATE, Kind
from orchestrator.analysis.memory.recording import Recording
from orchestrator.catalogue.result.memory import Block, Breakdown, ExplainedPeak, ResidentPeak

IDLE_ARENA = "idle_arena"
_LARGEST_BLOCKS = 10
_LEAKS_LOOKED_AT = 1000


def explain_heap_peak(recording: Recording) -> ExplainedPeak:
    """In bytes asked for, whether or not they were touched."""
    blocks, rows = recording.blocks, recording.rows
    on_heap = np.ones(len(blocks), dtype=bool)
    on_heap[: blocks.first_tensor] = blocks.field("kind") != Kind.MAP_FILE
    peak_row = int(np.argmax(np.cumsum(changes(rows) * on_heap[rows["block"]])))
    live = recording.live_bytes(peak_row + 1) * on_heap
    return {"bytes": int(live.sum()), **_breakdown(blocks, live, int(rows["position"][peak_row]))}


def explain_rss_peak(
    recording: Recording, folder: Path, position: int, baseline: int, peak: int
) -> ResidentPeak:
    """Lays the blocks that were live before `position` over the pages that the process had gained by then.

    Each category is measured by address, and none is a remainder: what no address explains is unexplained.
    """
    blocks = recording.blocks
    gained = read_census(folder / PEAK_FILE).without(read_census(folder / BASELINE_FILE))
    live = (blocks.created < position) & (blocks.released >= position)
    starts = blocks.field("address")
    ends = starts + blocks.field("size")

    resident = np.zeros(len(blocks), dtype=np.int64)
    resident[: blocks.first_tensor][live] = gained.bytes_within(starts[live], ends[live])
    _split_arenas(recording, position, gained, resident)
    breakdown = _breakdown(blocks, resident, position - 1)

    def held_by_blocks(pages: Pages) -> int:
        return int(pages.bytes_within(starts[live], ends[live]).sum())

    ever_heap = live | ((blocks.created < position) & (blocks.field("kind") == Kind.ALLOCATE))
    files, stacks, anonymous = (
        gained.of(Region.FILE),
        gained.of(Region.STACK),
        gained.of(Region.ANONYMOUS, Region.STACK),
    )
    categories = breakdown["categories"]
    categories["allocator"] = anonymous.bytes_touching(starts[ever_heap], ends[ever_heap]) - held_by_blocks(
        anonymous
    )
    categories["code"] = files.total_bytes - held_by_blocks(files)
    categories["stack"] = stacks.total_bytes - stacks.bytes_touching(starts[ever_heap], ends[ever_heap])

    growth = peak - baseline
    unexplained = growth - sum(categories.values())
    return {
        "bytes": peak,
        "baseline_bytes": baseline,
        "growth_bytes": growth,
        "unexplained_bytes": unexplained,
        "explained_fraction": max(0.0, 1 - abs(unexplained) / growth),
        **breakdown,
    }


def leak_owner(blocks: Blocks) -> str | None:
    """The call that allocated most of what the later inferences left behind."""
    log = blocks.log
    steady = log.phases[log.records["detail"][log.phases] == STEADY_STATE]
    if len(steady) == 0:
        return None
    sizes = blocks.field("size") * ((blocks.created > steady[0]) & (blocks.released == len(log.records)))
    left: Counter[str] = Counter()
    for block in _largest(sizes, _LEAKS_LOOKED_AT):
        if owner := blocks.describe(block).owner:
            left[owner] += int(sizes[block])
    return left.most_common(1)[0][0] if left else None


def _split_arenas(recording: Recording, position: int, gained: Pages, resident: Array) -> None:
    """Moves each arena's resident bytes to its live tensors, and the rest to its idle block."""
    blocks = recording.blocks
    live = recording.live_bytes(int(np.searchsorted(recording.rows["position"], position)))
    for arena in blocks.arenas.values():
        held = [
            (block, arena.address + tensor.offset, arena.address + tensor.end)
            for block, tensor in enumerate(blocks.tensors, start=blocks.first_tensor)
            if live[block] and tensor.memory_id == arena.memory_id
        ]
        tensors, starts, ends = np.array(held, dtype=np.int64).reshape(-1, 3).T
        resident[tensors] = gained.bytes_within(starts, ends)
        resident[blocks.idle_block(arena.memory_id)] = resident[arena.block] - resident[tensors].sum()
        resident[arena.block] = 0


def _breakdown(blocks: Blocks, sizes: Array, position: int) -> Breakdown:
    named = slice(blocks.first_idle)
    totals = np.bincount(blocks.categories[named], sizes[named], minlength=len(CATEGORIES))
    categories = {category.value: int(total) for category, total in zip(CATEGORIES, totals, strict=True)}
    categories[IDLE_ARENA] = int(sizes[blocks.first_idle :].sum())
    largest: list[Block] = []
    for index in _largest(sizes, _LARGEST_BLOCKS):
        block = blocks.describe(index)
        category = IDLE_ARENA if block.kind == "idle_arena" else CATEGORIES[blocks.categories[index]].value
        size = int(sizes[index])
        largest.append(
            {
                "name": block.name,
                "bytes": size,
                "category": category,
                "phase": block.phase,
                "owner": block.owner,
            }
        )
    log = blocks.log
    return {
        "time_ms": max(0, int(log.records["time_ns"][position])) / 1e6,
        "phase": log.phase_at(position),
        "owner": log.owner_at(position),
        "categories": categories,
        "blocks": largest,
    }


def _largest(sizes: Array, count: int) -> list[int]:
    present = np.flatnonzero(sizes > 0)
    return [int(index) for index in present[np.argsort(-sizes[present], kind="stable")[:count]]]
