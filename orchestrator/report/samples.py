"""A result's raw latency samples, reduced to what a chart can show."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from device_agents.contract import Json
from orchestrator.readings.cores import pooled_launches
from orchestrator.runfolder import CaseFolder, DamagedFile

NS_PER_MS = 1e6
_MOST_BINS = 60
_WIDEST_LINEAR_SPAN = 3


class TimedLaunch(NamedTuple):
    latency_ns: Sequence[float]
    state: Json  # the device's, `before` and `after`


def timed_launches(folder: CaseFolder) -> list[TimedLaunch]:
    try:
        return [
            TimedLaunch(launch.result["latency_ns"], launch.outcome.get("state") or {})
            for launch in pooled_launches(folder)
        ]
    except DamagedFile:
        return []  # the analysis says so


def pooled(launches: Sequence[TimedLaunch]) -> list[float]:
    return sorted(chain.from_iterable(launch.latency_ns for launch in launches))


def histogram(launches: Sequence[TimedLaunch]) -> Json:
    """Ends at the 99th percentile, so that one stall does not squeeze the rest into a single bar."""
    samples = pooled(launches)
    low, high = samples[0], samples[math.ceil(0.99 * (len(samples) - 1))] + 1
    bins = min(_MOST_BINS, max(8, 2 * math.isqrt(len(samples))))
    logarithmic = low > 0 and high > _WIDEST_LINEAR_SPAN * low
    shares = [step / bins for step in range(bins + 1)]
    edges = [low * (high / low) ** share if logarithmic else low + (high - low) * share for share in shares]
    positions = [bisect_left(samples, edge) for edge in edges]
    return {
        "logarithmic": logarithmic,
        "edges_ms": [edge / NS_PER_MS for edge in edges],
        "counts": [end - start for start, end in pairwise(positions)],
        "beyond": len(samples) - positions[-1],
    }


def over_time(launches: Sequence[TimedLaunch], most_points: int) -> Json:
    """The launches end to end. A point is a group of samples: its middle time, median, least and most."""
    group = math.ceil(sum(len(launch.latency_ns) for launch in launches) / most_points)
    elapsed_ns = 0.0
    points, spans = [], []
    for samples, state in launches:
        start_ns = elapsed_ns
        for first in range(0, len(samples), group):
            ordered = sorted(samples[first : first + group])
            spent_ns = sum(ordered)
            figures = (elapsed_ns + spent_ns / 2, ordered[len(ordered) // 2], ordered[0], ordered[-1])
            points.append([round(figure) / NS_PER_MS for figure in figures])
            elapsed_ns += spent_ns
        spans.append(
            {
                "start_ms": start_ns / NS_PER_MS,
                "end_ms": elapsed_ns / NS_PER_MS,
                "temperatures_c": [_hottest(state.get(side) or {}) for side in ("before", "after")],
            }
        )
    return {"group": group, "points": points, "launches": spans}


def _hottest(reading: Json) -> float | None:
    sensors = [*reading.get("temperatures_c", {}).values()] or [
        reading.get("battery", {}).get("temperature_c")
    ]
    return max((celsius for celsius in sensors if celsius is not None), default=None)
