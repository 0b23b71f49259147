"""Everything that a timeline's events refer to: the log's blocks, then tensors, then idle arenas."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from orchestrator.analysis.memory.columns import CATEGORY_CODES, Array
from orchestrator.analysis.memory.lifetimes import PlannedTensor
from orchestrator.analysis.memory.log import DELEGATE_CALL, METHOD_LOAD, Kind, Log, Source
from orchestrator.analysis.memory.vocabulary import MemoryBlock, MemoryCategory
from orchestrator.analysis.memory.weight_names import name_weights
from orchestrator.readings.weights import Weights

_KINDS: tuple[Literal["heap", "anonymous_map", "file_map"], ...] = ("heap", "anonymous_map", "file_map")
_DIRECT_NAMES = ("heap block", "anonymous mapping", "mapped file")
_SOURCES = {
    Source.DIRECT: ("", MemoryCategory.RUNTIME),
    Source.PROGRAM_SEGMENT: ("program graph", MemoryCategory.RUNTIME),
    Source.CONSTANT_SEGMENT: ("weights", MemoryCategory.PARAMETER),
    Source.BACKEND_SEGMENT: ("delegate blob", MemoryCategory.DELEGATE),
    Source.PLANNED_ARENA: ("planned arena", MemoryCategory.RUNTIME),
    Source.METHOD_ALLOCATOR: ("method allocator block", MemoryCategory.RUNTIME),
    Source.TEMP_ALLOCATOR: ("temp allocator block", MemoryCategory.TEMPORARY),
    Source.INPUT: ("input buffer", MemoryCategory.INPUT),
    Source.SAMPLED: ("rest of the heap, sampled", MemoryCategory.RUNTIME),
    Source.UNPLANNED_STATE: ("unplanned state", MemoryCategory.STATE),
}
# Loading asks for these on the runtime's behalf, whichever delegate was initialised last.
_NO_OWNER = (
    Source.PROGRAM_SEGMENT,
    Source.PLANNED_ARENA,
    Source.INPUT,
    Source.SAMPLED,
    Source.UNPLANNED_STATE,
)


@dataclass(frozen=True)
class Arena:
    memory_id: int
    address: int
    size: int
    block: int  # the log's block that holds it; the timeline shows its tensors and its idle part instead


class Blocks:
    def __init__(
        self,
        log: Log,
        spans: Sequence[Sequence[int]],
        tensors: Sequence[PlannedTensor],
        weights: Weights | None = None,
    ) -> None:
        """`spans` are the arenas' addresses and sizes, in the order of their memory ids."""
        self.log = log
        self.created = log.positions(Kind.ALLOCATE, Kind.MAP_ANONYMOUS, Kind.MAP_FILE)
        self.releases = log.positions(Kind.RELEASE)
        self.released = np.full(len(self.created), len(log.records), dtype=np.int32)
        self.released[log.records["detail"][self.releases]] = self.releases
        self._names = name_weights(log, self.created, self.released, weights) if weights else {}
        self.arenas = self._find_arenas(spans)
        self.tensors = [tensor for tensor in tensors if tensor.memory_id in self.arenas]
        self.first_tensor = len(self.created)
        self.first_idle = self.first_tensor + len(self.tensors)

        planned = [tensor.category for tensor in self.tensors] + [MemoryCategory.RUNTIME] * len(spans)
        planned_codes = np.array([CATEGORY_CODES[category] for category in planned], dtype=np.uint8)
        self.categories = np.concatenate([self._categorise(), planned_codes])

    def __len__(self) -> int:
        return len(self.categories)

    def field(self, name: str) -> Array:
        """One field of the records that created the log's blocks."""
        values: Array = self.log.records[name][self.created]
        return values

    def idle_block(self, memory_id: int) -> int:
        return self.first_idle + memory_id - 1

    def describe(self, block: int) -> MemoryBlock:
        if block >= self.first_idle:
            name = f"arena {block - self.first_idle + 1}, outside live tensors"
            return MemoryBlock(block, name, "idle_arena", "method_load", None)
        if block >= self.first_tensor:
            tensor = self.tensors[block - self.first_tensor]
            return MemoryBlock(block, tensor.name, "tensor", None, tensor.producer)
        position = int(self.created[block])
        record = self.log.records[position]
        source, kind = Source(record["source"]), int(record["kind"])
        name = self._names.get(block) or _SOURCES[source][0] or _DIRECT_NAMES[kind]
        if record["on_worker"]:
            name += ", worker thread"
        phase = self.log.phase_at(position)
        unowned = source in _NO_OWNER or (source is Source.METHOD_ALLOCATOR and phase == "method_load")
        return MemoryBlock(block, name, _KINDS[kind], phase, None if unowned else self.log.owner_at(position))

    def _find_arenas(self, spans: Sequence[Sequence[int]]) -> dict[int, Arena]:
        starts = self.field("address")
        ends = starts + self.field("size")
        candidates = (self.field("source") == Source.PLANNED_ARENA) & (self.released == len(self.log.records))
        arenas = {}
        for memory_id, (address, size) in enumerate(spans, start=1):
            holders = np.flatnonzero(candidates & (starts <= address) & (address + size <= ends))
            if size and len(holders):
                block = int(holders[0])
                arenas[memory_id] = Arena(memory_id, address, int(ends[block] - starts[block]), block)
        return arenas

    def _categorise(self) -> Array:
        log, sources = self.log, self.field("source")
        by_source = np.array([CATEGORY_CODES[_SOURCES[source][1]] for source in Source], dtype=np.uint8)
        categories: Array = by_source[sources]

        markers = log.markers_before(self.created)
        doing = log.records["kind"][markers]
        in_call = doing == Kind.CALL_BEGIN
        by_delegate = (doing == Kind.DELEGATE_INIT) | (
            in_call & (log.records["source"][markers] == DELEGATE_CALL)
        )
        has_delegates = bool(log.method and log.method.delegates)
        if has_delegates and len(log.delegate_inits) == 0:
            # Blobs stored inline are never loaded, so nothing marks their initialisation.
            by_delegate |= (doing == Kind.PHASE) & (log.records["detail"][markers] == METHOD_LOAD)
        freed = self.released < len(log.records)
        freed_in_same_call = freed & in_call & (log.markers_before(self.released) == markers)

        direct = sources == Source.DIRECT
        categories[direct & freed_in_same_call] = CATEGORY_CODES[MemoryCategory.TEMPORARY]
        categories[direct & by_delegate] = CATEGORY_CODES[MemoryCategory.DELEGATE]
        if has_delegates:
            sampled = (sources == Source.SAMPLED) & (self.created > log.start)
            categories[sampled] = CATEGORY_CODES[MemoryCategory.DELEGATE]
        return categories
