"""The runner's event log, as `device_agents/runner/src/memory/event.h` defines it."""

from enum import IntEnum
from pathlib import Path

import numpy as np

from orchestrator.analysis.memory.columns import Array
from orchestrator.analysis.memory.vocabulary import Phase
from orchestrator.formats.program import Method
from orchestrator.runfolder import DamagedFile

EVENTS_FILE = "memory_events.bin"
RECORD = np.dtype(
    [
        ("time_ns", "<i8"),
        ("address", "<i8"),
        ("size", "<i8"),
        ("detail", "<u4"),
        ("kind", "u1"),
        ("source", "u1"),
        ("on_worker", "<u2"),
    ]
)
PHASES: tuple[Phase, ...] = ("program_load", "method_load", "first_inference", "steady_state")
METHOD_LOAD, FIRST_INFERENCE, STEADY_STATE, FINISHED = range(1, 5)
_CALL_NAMES = ("operator", "delegate", "jump", "move", "free")
OPERATOR_CALL, DELEGATE_CALL = range(2)


class Kind(IntEnum):
    ALLOCATE = 0
    MAP_ANONYMOUS = 1
    MAP_FILE = 2
    RELEASE = 3
    PHASE = 4
    CALL_BEGIN = 5
    CALL_END = 6
    ALLOCATOR_USE = 7
    DELEGATE_INIT = 8


class Source(IntEnum):
    DIRECT = 0
    PROGRAM_SEGMENT = 1
    CONSTANT_SEGMENT = 2
    BACKEND_SEGMENT = 3
    PLANNED_ARENA = 4
    METHOD_ALLOCATOR = 5
    TEMP_ALLOCATOR = 6
    INPUT = 7
    SAMPLED = 8
    UNPLANNED_STATE = 9


class Log:
    """The records, and for any position among them the phase and the call in progress."""

    def __init__(self, records: Array, method: Method | None) -> None:
        self.records = records
        self.method = method
        self.phases = self.positions(Kind.PHASE)
        if len(self.phases) == 0:
            raise DamagedFile(Path(EVENTS_FILE), "it holds no phase")
        self.delegate_inits = self.positions(Kind.DELEGATE_INIT)
        self._markers = self.positions(Kind.PHASE, Kind.CALL_BEGIN, Kind.CALL_END, Kind.DELEGATE_INIT)

    def positions(self, *kinds: Kind) -> Array:
        wanted = np.zeros(256, dtype=bool)
        wanted[list(kinds)] = True
        return np.flatnonzero(wanted[self.records["kind"]]).astype(np.int32)

    @property
    def start(self) -> int:
        """Earlier records are the blocks that existed before loading began."""
        return int(self.phases[0])

    def markers_before(self, positions: Array) -> Array:
        """The records that say what the process was doing at these positions."""
        latest = np.searchsorted(self._markers, positions, side="right") - 1
        markers: Array = self._markers[np.maximum(latest, 0)]
        return markers

    def phase_at(self, position: int) -> Phase | None:
        if position < self.start:
            return None
        marker = self.phases[np.searchsorted(self.phases, np.int32(position), side="right") - 1]
        return PHASES[min(int(self.records["detail"][marker]), STEADY_STATE)]

    def owner_at(self, position: int) -> str | None:
        marker = self.markers_before(np.array([position], dtype=np.int32))[0]
        record = self.records[marker]
        if record["kind"] == Kind.CALL_BEGIN:
            chain, instruction = int(record["address"]), int(record["detail"])
            return f"{self.call_name(int(record['source']), chain, instruction)} #{instruction}"
        if record["kind"] == Kind.DELEGATE_INIT:
            index = int(np.searchsorted(self.delegate_inits, marker))
            delegates = self.method.delegates if self.method else ()
            known = len(delegates) == len(self.delegate_inits)
            return f"{delegates[index].backend if known else 'delegate'} init #{index}"
        return None

    def call_name(self, call: int, chain: int, instruction: int) -> str:
        return self.method.chains[chain][instruction].name if self.method else _CALL_NAMES[call]


def read_log(folder: Path, count: int, method: Method | None) -> Log:
    records = np.fromfile(folder / EVENTS_FILE, dtype=RECORD, count=count)
    if len(records) < count:
        raise DamagedFile(folder / EVENTS_FILE, f"it holds {len(records)} of its {count} events")
    return Log(records, method)
