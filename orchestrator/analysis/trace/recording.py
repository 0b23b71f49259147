"""A trace pass's events, under the program's names for its instructions."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from device_agents.contract import Json
from device_agents.errors import Problem, UsageError
from orchestrator.analysis.trace.waits import own_times
from orchestrator.backends.events import readable
from orchestrator.formats import etdump
from orchestrator.formats.etdump import ETDump
from orchestrator.formats.etdump_timeline import lay_out
from orchestrator.formats.program import Method
from orchestrator.readings.program import method_of
from orchestrator.readings.trace import ETDUMP, WAITS_SUFFIX
from orchestrator.runfolder import CaseFolder, DamagedFile, Launch, read_json

Place = tuple[int, int]  # an instruction's chain, and its index there
Counts = Mapping[str, float | None]
Kind = Literal["inference", "kernel", "delegate", "delegate_operator", "runtime"]

STEADY_BLOCK = "Execute"
_KINDS: dict[str, Kind] = {
    etdump.INFERENCE: "inference",
    etdump.KERNEL_CALL: "kernel",
    etdump.DELEGATE_CALL: "delegate",
}


class Span(NamedTuple):
    kind: Kind
    name: str
    place: Place
    logged: int  # its row in the ETDump, which orders even events of no length
    block: int
    start_ns: int
    duration_ns: int
    thread: int
    own_clock: bool
    own_ns: int  # without what other processes took
    helpers_ns: int
    held_up: bool
    cycles: int = -1  # of an accelerator that counts them


class Recording:
    """A kernel's call is one span here, where the ETDump has two events."""

    def __init__(self, dump: ETDump, method: Method | None, waits: Json | None = None) -> None:
        dump = readable(dump)
        self.block_names = [dump.names[name] for name in dump.block_names.tolist()]
        timeline = lay_out(dump)
        own = own_times(timeline, waits or {"notes": []})
        self.cores: int | None = waits["cores"] if waits else None  # None where waits are not known
        self.threads = timeline.describe_threads()
        names = [dump.names[name] for name in dump.name.tolist()]
        places = list(zip(dump.chain.tolist(), dump.instruction.tolist(), strict=True))
        operators = _operator_names(names, places, method)
        columns = (dump.block, timeline.start, timeline.duration, timeline.thread, timeline.own_clock)
        rows = list(
            zip(*(one.tolist() for one in columns), own.caller, own.helpers, own.held_up, strict=True)
        )
        if dump.track is not None and dump.cycles is not None:
            _keep_accelerators_times(dump.track.tolist(), dump.cycles.tolist(), rows)
        self.spans: list[Span] = []  # by start, parents first
        for row in timeline.order.tolist():
            name, place = names[row], places[row]
            kind = "delegate_operator" if dump.in_delegate[row] else _KINDS.get(name, "runtime")
            if kind in ("kernel", "delegate"):
                name = operators.get(place, name)
            if kind != "runtime" or not name.startswith(etdump.KERNEL_PREFIX):
                self.spans.append(Span(kind, name, place, row, *rows[row]))

    def steady_inferences(self) -> list[Span]:
        inferences = (span for span in self.spans if span.kind == "inference")
        return [span for span in inferences if self.block_names[span.block] == STEADY_BLOCK]


def read_recording(folder: CaseFolder, launch: Launch, name: str = ETDUMP) -> Recording:
    try:
        return Recording(etdump.read_etdump(launch.path / name), method_of(folder), read_waits(launch, name))
    except UsageError as error:
        raise Problem(error.message, "Measure this model again.") from error


def read_waits(launch: Launch, name: str = ETDUMP) -> Json | None:
    """Empty where the system keeps no such records, and None for a run of an earlier release."""
    path = launch.path / f"{name}{WAITS_SUFFIX}"
    try:
        return read_json(path) if path.exists() else None
    except ValueError as error:
        raise DamagedFile(path, error) from error


def place_id(place: Place) -> str:
    chain, index = place
    return f"{chain}:{index}" if chain else str(index)


def _keep_accelerators_times(tracks: list[int], cycles: list[int], rows: list[Any]) -> None:
    """Other processes take nothing from an accelerator, and its call lasts at least as long as its work."""
    busy = 0
    for row, (block, start, duration, thread, own_clock, own_ns, *rest) in enumerate(rows):
        if tracks[row] >= 0:
            busy += duration
            rows[row] = (block, start, duration, thread, own_clock, duration, 0, False, cycles[row])
        elif busy:
            own_ns, busy = min(max(own_ns, busy), duration), 0
            rows[row] = (block, start, duration, thread, own_clock, own_ns, *rest)


def _operator_names(names: list[str], places: list[Place], method: Method | None) -> dict[Place, str]:
    """The program's names, which have a namespace and name the backend; failing that, the kernels' own."""
    found = {
        place: name.removeprefix(etdump.KERNEL_PREFIX)
        for name, place in zip(names, places, strict=True)
        if name.startswith(etdump.KERNEL_PREFIX)
    }
    for chain, instructions in enumerate(method.chains if method else ()):
        found.update({(chain, index): instruction.name for index, instruction in enumerate(instructions)})
    return found
