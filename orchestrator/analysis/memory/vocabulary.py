"""The words of a memory timeline. All of these are public, through `orchestrator.api`."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Phase = Literal["program_load", "method_load", "first_inference", "steady_state"]


class MemoryAction(StrEnum):
    PREEXISTING = "preexisting"
    CREATE = "create"
    INCREMENT_VERSION = "increment_version"
    DESTROY = "destroy"


class MemoryCategory(StrEnum):
    PARAMETER = "parameter"
    INPUT = "input"
    ACTIVATION = "activation"
    TEMPORARY = "temporary"
    STATE = "state"
    DELEGATE = "delegate"
    RUNTIME = "runtime"


@dataclass(frozen=True, slots=True)
class MemoryBlock:
    """A block of memory, or a tensor inside a planned arena.

    An `idle_arena` is the part of an arena that holds no live tensor. `phase` is when the block was
    allocated: None for what was there before, and for tensors, which every inference creates anew.
    """

    id: int
    name: str
    kind: Literal["heap", "anonymous_map", "file_map", "tensor", "idle_arena"]
    phase: Phase | None
    owner: str | None  # the operator or delegate call that made it


@dataclass(frozen=True, slots=True)
class MemoryEvent:
    time_ns: int  # since loading began; -1 for what was there before
    action: MemoryAction
    block: MemoryBlock
    bytes: int  # never negative
    category: MemoryCategory
