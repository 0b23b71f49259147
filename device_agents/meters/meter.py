"""What every meter offers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from device_agents.contract import Json, Shell
from device_agents.errors import Problem

LOG = "meter.jsonl"


class Unusable(Problem):
    """A meter can give no true figure."""


@dataclass(frozen=True)
class Rail:
    name: str
    readings: list[tuple[float, float]]  # seconds on the runner's clock, and joules so far or watts
    counted: bool = True  # false for one that overlaps others


@dataclass(frozen=True)
class Recorder:
    """What a launch needs, so that the meter is recorded."""

    probe: Json | None = None
    prefix: tuple[str, ...] = ()


@dataclass(frozen=True)
class Meter:
    name: str
    title: str
    leaves_out: str
    cumulative: bool  # it counts joules, where the others tell watts
    watts: tuple[float, float]  # a working device outside this range shows a wrong unit
    find: Callable[[Shell | None], Recorder | None]  # None where it is absent; may raise `Unusable`
    read: Callable[[Path, Json], list[Rail]]  # from a launch's folder and the runner's result
    window_s: float = 1.5
    rails_may_nest: bool = False  # their names differ between devices, so the readings must tell


def sampled(period_s: float, **probe: object) -> Recorder:
    return Recorder({"log": LOG, "period_s": period_s, **probe})


def integers(samples: Iterable[Json], column: int) -> list[tuple[float, int]]:
    """One file's readings. A read that failed is left out."""
    lines = ((sample["ns"] / 1e9, (sample["lines"][column] or "").strip()) for sample in samples)
    return [(seconds, int(line)) for seconds, line in lines if line.removeprefix("-").isdecimal()]
