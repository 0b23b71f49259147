"""What is known of each operator apart from its time: its origin, its work and its counts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from device_agents.contract import Json
from orchestrator.analysis.trace.recording import Counts, Place
from orchestrator.backends import of_program
from orchestrator.backends.interface import Backend
from orchestrator.catalogue.result.trace import OperatorDetails
from orchestrator.readings.trace import DETAILS_NOTE
from orchestrator.readings.work import inner_operators
from orchestrator.runfolder import CaseFolder

Inner = tuple[int, str]  # the instruction, and the operator's name inside it
_UNKNOWN: OperatorDetails = {"module": None, "source": None}


@dataclass
class Facts:
    note: Json
    instructions: dict[int, OperatorDetails]
    inner: dict[Inner, OperatorDetails]
    counters: Mapping[Place, Counts] = field(default_factory=dict)
    inner_counters: Mapping[Inner, Counts] = field(default_factory=dict)
    unknown_at_zero: Collection[str] = ()
    backends: Sequence[Backend] = ()

    @classmethod
    def read(cls, folder: CaseFolder) -> "Facts":
        note = folder.note(DETAILS_NOTE, "instructions") or {"instructions": {}}
        instructions = {int(index): _UNKNOWN | row for index, row in note["instructions"].items()}
        launch = next((launch for launch in folder.launches("trace") if launch.ok), None)
        inner = {
            (index, name): cast(OperatorDetails, {**_UNKNOWN, **work})
            for index, name, work in inner_operators(launch.result if launch else {})
        }
        for index, origins in note.get("inner", {}).items():
            for name, origin in origins.items():
                inner.setdefault((int(index), name), {}).update(origin)
        for index, nodes in note.get("nodes", {}).items():
            inner |= {
                (int(index), name): cast(OperatorDetails, {"flops": None, "bytes": None, **node})
                for name, node in nodes.items()
            }
        return cls(note, instructions, inner, backends=of_program(folder.case.job.get("backends")))

    @property
    def by_layer(self) -> bool:
        """False for the runs of ptebench 0.1, whose tables stay as they were."""
        return "inner" in self.note

    def of(self, place: Place, inner_name: str | None = None) -> OperatorDetails:
        if inner_name is None:
            return self.instructions.get(place[1], {})
        unknown: OperatorDetails = {**_UNKNOWN, "flops": None, "bytes": None} if self.by_layer else {}
        nodes = self.note.get("nodes", {}).get(str(place[1]), {})
        named = (backend.node_of(inner_name, nodes) for backend in self.backends)
        return self.inner.get((place[1], next(filter(None, named), inner_name)), unknown)
