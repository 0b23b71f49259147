"""The trace pass's track: loading, inferences, operators, and the operators inside delegates."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

from device_agents.contract import Json
from orchestrator.analysis.trace.recording import STEADY_BLOCK, Kind, Place, Recording, place_id
from orchestrator.catalogue.result.common import Counters, Operand
from orchestrator.catalogue.result.trace import InnerOperator, Operator
from orchestrator.formats.chrome import Event, open_slice, timed_slice


def operator_track(
    recording: Recording, operators: Sequence[Operator], counters: Counters, events: Collection[str]
) -> Iterator[Event]:
    """Counts are the counters pass's means, so only the steady inferences carry them."""
    rows: dict[tuple[str, str], Operator | InnerOperator] = {
        (row["id"], one["name"]): one for row in operators for one in _with_children(row)
    }
    yield from recording.threads

    @cache
    def fixed_part(
        kind: Kind, name: str, place: Place, block: str, loading: bool, thread: int, cycles: int
    ) -> str:
        args: Json = {"cycles": cycles} if cycles >= 0 else {}
        if kind == "inference":
            args = {"block": block, **(_measured(counters) if block == STEADY_BLOCK else {})}
        elif kind in ("kernel", "delegate"):
            args = {"id": place_id(place)}
        if kind != "runtime" and (row := rows.get((place_id(place), name))):
            args |= {**(_counts_per_call(row, events) if block == STEADY_BLOCK else {}), **_details(row)}
        category = "load" if kind == "runtime" and loading else kind
        return open_slice({"name": name, "cat": category, "tid": thread, "args": args})

    for kind, name, place, _, block, start_ns, duration_ns, thread, *_, cycles in recording.spans:
        fixed = fixed_part(kind, name, place, recording.block_names[block], block == 0, thread, cycles)
        yield timed_slice(fixed, start_ns, duration_ns)


def _measured(counts: Counters) -> Json:
    return {event: round(count, 4) for event, count in counts.items() if isinstance(count, int | float)}


def _with_children(row: Operator) -> list[Operator | InnerOperator]:
    return [row, *row["children"]]


def _counts_per_call(row: Operator | InnerOperator, events: Collection[str]) -> Json:
    counts = _measured(row.get("counters") or {}) if row["calls"] else {}
    return {key: round(value / row["calls"], 4) if key in events else value for key, value in counts.items()}


def _details(row: Operator | InnerOperator) -> Json:
    operands = {"inputs": row.get("inputs"), "outputs": row.get("outputs")}
    shapes = {side: list(map(_tensor, tensors)) for side, tensors in operands.items() if tensors is not None}
    origin = {"module": row.get("module"), "source": row.get("source"), "flops": row.get("flops")}
    return {**shapes, **{key: value for key, value in origin.items() if value is not None}}


def _tensor(tensor: Operand) -> str:
    return f"{tensor['dtype']}{tensor['shape']}" + (" at most" if tensor.get("dynamic") else "")
