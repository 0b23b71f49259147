"""The trace pass's track: loading, inferences, operators, and the operators inside delegates."""

from collections.abc import Iterator, Sequence

from device_agents.contract import Json
from orchestrator.analysis.profile.recording import STEADY_BLOCK, Recording, Span, place_id

_ORIGIN = ("module", "source")


def operator_track(recording: Recording, operators: Sequence[Json], counters: Json) -> Iterator[Json]:
    """Counts are the counters pass's means, so only the steady inferences carry them."""
    rows = {row["id"]: row for row in operators}
    described = {name: _details(row) for name, row in rows.items()}
    counted = {name: _counts_per_call(row, recording) for name, row in rows.items()}
    yield from recording.threads
    for span in recording.spans:
        block = recording.block_names[span.block]
        args: Json = {}
        if span.kind == "inference":
            args = {"block": block, **(_measured(counters) if block == STEADY_BLOCK else {})}
        elif span.kind in ("kernel", "delegate"):
            name = place_id(span.place)
            counts = counted.get(name, {}) if block == STEADY_BLOCK else {}
            args = {"id": name, **counts, **described.get(name, {})}
        yield _slice(span, args)


def _slice(span: Span, args: Json) -> Json:
    return {
        "name": span.name,
        "cat": "load" if span.kind == "runtime" and span.block == 0 else span.kind,
        "ph": "X",
        "ts": span.start_ns / 1000,
        "dur": span.duration_ns / 1000,
        "tid": span.thread,
        "args": args,
    }


def _measured(counts: Json) -> Json:
    return {event: round(count, 4) for event, count in counts.items() if isinstance(count, int | float)}


def _counts_per_call(row: Json, recording: Recording) -> Json:
    events = next(iter(recording.counters.values()), {})
    counts = _measured(row["counters"] or {})
    return {key: round(value / row["calls"], 4) if key in events else value for key, value in counts.items()}


def _details(row: Json) -> Json:
    shapes: Json = {
        side: [_tensor(tensor) for tensor in row[side]] for side in ("inputs", "outputs") if side in row
    }
    return {**shapes, **{key: row[key] for key in _ORIGIN if row.get(key) is not None}}


def _tensor(tensor: Json) -> str:
    return f"{tensor['dtype']}{tensor['shape']}" + (" at most" if tensor.get("dynamic") else "")
