"""Joins each window that the runner logged with the sensors' readings of that time."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from device_agents.contract import Json
from orchestrator.catalogue.result.sustained import Window
from orchestrator.statistics.summaries import median

_NS = itemgetter("ns")


@dataclass(frozen=True)
class Stretch:
    window: Window
    readings: list[Json]
    own_cores: float  # that the runner had while it worked


def stretches(logged: Sequence[Json], probes: Sequence[Sequence[Json]]) -> list[Stretch]:
    return [_stretch(one, logged[0]["start_ns"], [_during(one, probe) for probe in probes]) for one in logged]


def _during(logged: Json, readings: Sequence[Json]) -> Sequence[Json]:
    """With earlier ones to make two, where a costly probe was read less often."""
    first, end = (bisect_right(readings, logged[key], key=_NS) for key in ("start_ns", "end_ns"))
    return readings[max(0, min(first, end - 2)) : end]


def _stretch(logged: Json, origin_ns: int, probes: Sequence[Sequence[Json]]) -> Stretch:
    readings = [
        reading
        for probe in probes
        for reading in [one for one in probe if one["ns"] >= logged["start_ns"]] or probe[-1:]
    ]

    def highest(key: str) -> list[float]:
        return [max(reading[key].values()) for reading in readings if reading.get(key)]

    clocks, limits = highest("cpu_khz"), highest("cpu_limit_khz")
    window: Window = {
        "start_s": (logged["start_ns"] - origin_ns) / 1e9,
        "end_s": (logged["end_ns"] - origin_ns) / 1e9,
        "throughput": logged["inferences"] * 1e9 / (logged["end_ns"] - logged["start_ns"]),
        "latency_ms": logged["busy_ns"] / logged["inferences"] / 1e6,
        "missed_share": logged["missed"] / logged["frames"] if logged["frames"] else None,
        "temperature_c": max(highest("temperatures_c"), default=None),
        "thermal_status": max(
            (one["thermal_status"] for one in readings if "thermal_status" in one), default=None
        ),
        "clock_mhz": median(clocks) / 1000 if clocks else None,
        "clock_limit_mhz": median(limits) / 1000 if limits else None,
        "other_load_cores": _other_load([one for probe in probes for one in probe if "cpu_busy_s" in one]),
    }
    return Stretch(window, readings, logged["cpu_ns"] / max(1, logged["busy_ns"]))


def _other_load(readings: Sequence[Json]) -> float | None:
    if len(readings) < 2:
        return None
    busy_s, own_ns, ns = (readings[-1][key] - readings[0][key] for key in ("cpu_busy_s", "cpu_ns", "ns"))
    return max(0.0, float((busy_s * 1e9 - own_ns) / ns))
