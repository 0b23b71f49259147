"""What is known of one event: a count, or why there is none."""

from dataclasses import dataclass, field

from device_agents.errors import Problem
from orchestrator.catalogue.events import RAW, Event

Instruction = tuple[int, int]  # chain and index


@dataclass(frozen=True)
class Count:
    per_inference: float
    source: str
    launch: int
    inferences: int
    read_cost: float | None = None
    operators: dict[Instruction, float] = field(default_factory=dict)
    loading_share: float | None = None  # of a whole process's count, where loading had to be subtracted
    counted_as: str | None = None  # the raw event that stood in for it
    inner_operators: dict[tuple[int, str], float] = field(default_factory=dict)  # by instruction and name


@dataclass(frozen=True)
class Gap:
    reason: str
    remedy: str
    lacking: bool = False  # the device simply has no such event

    def __str__(self) -> str:
        return str(Problem(self.reason, self.remedy))


Figure = Count | Gap


def dead_counter(event: Event) -> Gap | None:
    """The gap to report if this event counted nothing at all, where 0 cannot be believed."""
    if event.type == RAW:
        return Gap(
            "it counted nothing, as does a raw event that the core does not implement",
            "Check its number in the core's technical reference manual.",
        )
    if event.name in ("cycles", "instructions"):
        return Gap(
            "the system accepted the event and then counted nothing, as some virtual machines do",
            "Measure on real hardware, or count task-clock.",
            lacking=True,
        )
    return None
