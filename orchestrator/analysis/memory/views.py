"""The timeline thinned out for drawing: tracks for the Chrome trace, and the report's chart."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from device_agents.contract import Json
from orchestrator.analysis.memory.columns import (
    CATEGORIES,
    Array,
    changes,
    chunks,
    last_of_each,
    totals_after,
)
from orchestrator.analysis.memory.lifetimes import PlannedTensor, step_count
from orchestrator.analysis.memory.log import FINISHED, PHASES, Kind, Log
from orchestrator.analysis.memory.peaks import IDLE_ARENA
from orchestrator.analysis.memory.recording import Recording
from orchestrator.analysis.memory.vocabulary import MemoryCategory
from orchestrator.formats.chrome import Event, open_slice, thread_name, timed_slice
from orchestrator.formats.program import Method

_TRACE_POINTS = 20_000
_CHART_POINTS = 1500
_CHART_TENSORS = 2000
_THREAD = 1


def trace_events(recording: Recording) -> Iterator[Event]:
    """Phases, the calls inside them, and a counter for each category."""
    log = recording.blocks.log
    yield thread_name(_THREAD, "Phases and operators")
    for phase, start, end in _phases(log):
        yield _span(phase.replace("_", " "), "phase", start, end)

    @cache
    def fixed_part(call: int, chain: int, instruction: int) -> str:
        name, args = log.call_name(call, chain, instruction), {"instruction": instruction}
        return open_slice({"name": name, "cat": "memory_call", "tid": _THREAD, "args": args})

    begins, ends = log.positions(Kind.CALL_BEGIN), log.positions(Kind.CALL_END)
    for begun, ended in zip(chunks(begins[: len(ends)]), chunks(ends), strict=True):
        end_times = log.records["time_ns"][ended].tolist()
        for (start, chain, _, instruction, _, call, _), end in zip(
            log.records[begun].tolist(), end_times, strict=True
        ):
            yield timed_slice(fixed_part(call, chain, instruction), start, end - start)

    times, points = _thinned(recording.rows, _TRACE_POINTS)
    totals = totals_after(recording.rows, points)
    names = [category.value for category in CATEGORIES]
    for time_ns, sizes in zip(times.tolist(), totals.tolist(), strict=True):
        by_category = dict(zip(names, sizes, strict=True))
        yield {"ph": "C", "name": "memory", "tid": _THREAD, "ts": time_ns / 1e3, "args": by_category}


def chart(recording: Recording, tensors: Sequence[PlannedTensor]) -> Json:
    log = recording.blocks.log
    rows = recording.rows
    times, points = _thinned(rows, _CHART_POINTS)
    series = dict(zip(map(str, CATEGORIES), totals_after(rows, points).T, strict=True))
    # PyTorch's files count idle arenas as runtime. The chart shows them apart, as the explained peaks do.
    series[IDLE_ARENA] = np.cumsum(changes(rows) * (rows["block"] >= recording.blocks.first_idle))[points]
    series[MemoryCategory.RUNTIME] -= series[IDLE_ARENA]
    return {
        "times_ms": (times / 1e6).tolist(),
        "series": {name: sizes.tolist() for name, sizes in series.items()},
        "phases": [
            {"name": name, "start_ms": start / 1e6, "end_ms": end / 1e6} for name, start, end in _phases(log)
        ],
        "plan": _plan_chart(log.method, tensors) if log.method else [],
    }


def _span(name: str, category: str, start_ns: int, end_ns: int) -> Json:
    return {
        "ph": "X",
        "name": name,
        "cat": category,
        "tid": _THREAD,
        "ts": start_ns / 1e3,
        "dur": (end_ns - start_ns) / 1e3,
    }


def _phases(log: Log) -> Iterator[tuple[str, int, int]]:
    """Each steady inference is a phase of its own."""
    times = log.records["time_ns"]
    for start, end in pairwise([*log.phases.tolist(), len(times) - 1]):
        if (phase := int(log.records["detail"][start])) != FINISHED:
            yield PHASES[phase], int(times[start]), int(times[end])


def _thinned(rows: Array, limit: int) -> tuple[Array, Array]:
    """At most `limit` times, and their events. A stretch of time keeps its highest and its last."""
    points = last_of_each(rows["position"])
    points = points[np.append(rows["time_ns"][points[1:]] >= 0, len(points) > 0)[: len(points)]]
    times = np.maximum(rows["time_ns"][points], 0)
    if len(points) > limit:
        total = np.cumsum(changes(rows))[points]
        stretch_ends = last_of_each(times * (limit // 2) // (times[-1] + 1)) + 1
        kept = [
            index
            for start, end in pairwise([0, *stretch_ends.tolist()])
            for index in sorted({start + int(total[start:end].argmax()), end - 1})
        ]
        points, times = points[kept], times[kept]
    return times, points


def _plan_chart(method: Method, tensors: Sequence[PlannedTensor]) -> list[Json]:
    drawn = ("name", "category", "offset", "bytes", "first_step", "last_step")
    arenas = []
    for memory_id, size in enumerate(method.arenas[1:], start=1):
        held = sorted((one for one in tensors if one.memory_id == memory_id), key=lambda one: -one.bytes)
        arenas.append(
            {
                "memory_id": memory_id,
                "bytes": size,
                "steps": step_count(method),
                "omitted": max(0, len(held) - _CHART_TENSORS),
                "tensors": [{key: getattr(one, key) for key in drawn} for one in held[:_CHART_TENSORS]],
            }
        )
    return arenas
