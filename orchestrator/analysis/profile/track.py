"""The trace pass's track: loading, inferences, operators, and the operators inside delegates."""

from collections.abc import Iterator, Sequence

from device_agents.contract import Json
from orchestrator.analysis.profile.recording import STEADY_BLOCK, Recording, Span, place_id
from orchestrator.catalogue.result.common import Counters, Operand
from orchestrator.catalogue.result.profile import Operator


def operator_track(recording: Recording, operators: Sequence[Operator], counters: Counters) -> Iterator[Json]:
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


def _measured(counts: Counters) -> Json:
    return {event: round(count, 4) for event, count in counts.items() if isinstance(count, int | float)}


def _counts_per_call(row: Operator, recording: Recording) -> Json:
    events = next(iter(recording.counters.values()), {})
    counts = _measured(row["counters"] or {})
    return {key: round(value / row["calls"], 4) if key in events else value for key, value in counts.items()}


def _details(row: Operator) -> Json:
    operands = {"inputs": row.get("inputs"), "outputs": row.get("outputs")}
    shapes = {side: list(map(_tensor, tensors)) for side, tensors in operands.items() if tensors is not None}
    origin = {"module": row.get("module"), "source": row.get("source")}
    return {**shapes, **{key: value for key, value in origin.items() if value is not None}}


def _tensor(tensor: Operand) -> str:
    return f"{tensor['dtype']}{tensor['shape']}" + (" at most" if tensor.get("dynamic") else "")
