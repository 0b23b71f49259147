"""What ptebench asks of a backend. Every answer has a default, so a folder gives only what differs.

A folder's `__init__.py` holds its `BACKEND`, and needs only the standard library. Its `export.py` holds its
`EXPORTER`, and is imported only in an export's own process.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Literal, NamedTuple

from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo, Json
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.trace import Profile, Work
from orchestrator.formats.etrecord import MethodOrigins, Origin
from orchestrator.formats.program import Instruction
from orchestrator.formats.pte import Compiled


class Event(NamedTuple):
    """What a delegate reported during one call. Its times are in nanoseconds."""

    name: str
    start: int
    end: int
    cycles: int | None = None
    on_host: bool = False  # a step of the call itself, and no operator


class BuiltFor(NamedTuple):
    """What ties a compiled model to some devices."""

    chips: tuple[str, ...]
    versions: Mapping[str, str]


class StoredWeight(NamedTuple):
    key: str  # of its named data
    handle: int | None  # of the node that reads it
    dtype: str
    shape: tuple[int, ...]
    packed_by: int | None  # the delegate that makes a copy of it as it loads


def known_origins(origins: MethodOrigins, handles: Iterable[int | None]) -> list[Origin]:
    return [origin for handle in handles if (origin := origins["nodes"].get(str(handle)))]


class Backend:
    name: str  # its folder's, and its value for --backend
    id: str | None = None  # as programs name it
    title: str
    processor: str = "CPU"
    unit: Literal["ns", "cycles"] = "ns"  # in which it measures its operators
    precisions: tuple[str, ...] = ("fp32", "fp16", "int8")  # the first is the default
    kept_precisions: tuple[str, ...] = ()  # those in which `--keep` can leave a module
    chips: tuple[str, ...] = ()  # if it compiles for one chip, those that it knows
    renumbers_handles = False  # after the ETRecord has its graph, whose handles then lead to other nodes

    # Exporting.

    def check_can_export(self, chip: str | None, precision: str) -> None:
        """Raises `UsageError` for what is known to fail before torch is imported."""

    def tool_versions(self) -> Mapping[str, str | None]:
        """Of what an export depends on besides torch and ExecuTorch."""
        return {}

    def diagnose(self) -> Iterator[tuple[str, bool, str]]:
        """For `doctor`: what it needs on the host, whether that is there, and a detail or how to get it."""
        yield from ()

    def export_environment(self) -> AbstractContextManager[object]:
        """Is entered before the export imports anything."""
        return nullcontext()

    def chip_of(self, soc: str | None) -> str | None:
        """The one of `chips` that a device means by this name for its own."""
        return None

    # Programs and devices.

    def built_for(self, compiled: Compiled) -> BuiltFor | None:
        return None

    def stored_weights(self, model: Path, method: str) -> Iterator[StoredWeight]:
        yield from ()

    def obstacles(self, built: Sequence[BuiltFor], device: DeviceInfo, runner: RunnerBundle) -> Iterator[str]:
        """Why the model cannot run there, each in sentences that end with what to do."""
        yield from ()

    def simulator(self, arch: str) -> str | None:
        """What stands in for its processor on a device of this architecture."""
        return None

    def options(self, traced: bool) -> Mapping[str, int]:
        """For ExecuTorch's `set_option`, before the model is loaded."""
        return {}

    def qualify(self, result: Result, timed: Sequence[Json]) -> None:
        """Adds to a result what a reader of its times must know. `timed` are its launches' results."""

    # Operators.

    def reports(self, event_name: str) -> bool:
        """Whether a call with this event is its own, and needs `events`."""
        return False

    def events(self, reported: Sequence[Event], call: Event) -> list[Event]:
        """One call's events under readable names, without totals, and one after another inside the call."""
        return list(reported)

    def node_of(self, operator: str, nodes: Mapping[str, object]) -> str | None:
        """Which of the nodes that its exporter noted is behind one of its operators."""
        return operator if operator in nodes else None

    def work(self, traced: Json) -> Iterator[tuple[int, str, Work]]:
        """The instruction, name and work of each operator that the runner saw inside its calls."""
        yield from ()

    def origins(
        self, model: Path, method: str, calls: Sequence[Instruction], traced: Json, origins: MethodOrigins
    ) -> dict[int, dict[str, list[Origin]]]:
        """By instruction and operator, where the program itself tells. Raises `UsageError`."""
        return {}

    def is_product(self, operator: str) -> bool:
        """Whether it is a convolution or a matrix product whose FLOPs `work` counts."""
        return False

    def notes(self, profile: Profile, traced: Json, by_layer: bool) -> Iterator[str]:
        """What a reader of its rows must know."""
        yield from ()
