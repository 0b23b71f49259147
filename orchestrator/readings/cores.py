"""The threads and cores that a launch really had. Launches that differ in them are never pooled."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from device_agents.contract import Json
from orchestrator.runfolder import CaseFolder, Launch

T = TypeVar("T")


class Cores(NamedTuple):
    at_once: int  # how many of the threads could run at one time
    threads: int
    cpus: tuple[int, ...]

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads != 1)}"
        parked = self.at_once < min(self.threads, len(self.cpus))
        awake = f" ({self.at_once} awake)" if parked else ""
        return f"{threads} on CPUs {','.join(map(str, self.cpus))}{awake}" if self.cpus else threads


def parked_cpus(result: Json) -> list[int]:
    """Those that the launch's load did not wake. An idle phone has parked cores before most launches."""
    start, end = (result.get(moment, {}).get("parked_cpus", ()) for moment in ("at_start", "at_end"))
    return sorted(set(start) & set(end))


def cores_of(result: Json) -> Cores:
    threads, cpus = result.get("threads") or 1, tuple(result.get("cpus") or ())
    # A thread that may run only on parked cores does run there.
    awake = set(cpus).difference(parked_cpus(result)).union(result.get("thread_cpus", ())) or cpus
    return Cores(min(threads, len(awake) or threads), threads, cpus)


def pooled_launches(folder: CaseFolder) -> list[Launch]:
    """The timing launches that a case's figures come from."""
    timed = [launch for launch in folder.launches("timing") if launch.ok and launch.result.get("latency_ns")]
    return like_launches(timed)


def like_launches(launches: Sequence[Launch]) -> list[Launch]:
    return _most_usual(launches, lambda launch: (cores_of(launch.result),))


def pooled_pairs(pairs: Sequence[tuple[Json, Json]]) -> list[tuple[Json, Json]]:
    """Of the results of pairs of launches, those that a verdict comes from."""
    return _most_usual(pairs, lambda pair: tuple(map(cores_of, pair)))


def _most_usual(items: Sequence[T], cores: Callable[[T], tuple[Cores, ...]]) -> list[T]:
    """The largest group of like items. Of two as large, the one that had more cores."""
    groups: dict[tuple[Cores, ...], list[T]] = {}
    for item in items:
        groups.setdefault(cores(item), []).append(item)
    return groups[max(groups, key=lambda key: (len(groups[key]), key))] if groups else []
