"""The static memory plan: what each arena wastes, and its picture as a Chrome trace."""

import json
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from device_agents.contract import Json
from orchestrator.analysis.memory.lifetimes import PlannedTensor, step_count
from orchestrator.analysis.memory.output import write_pieces
from orchestrator.analysis.memory.vocabulary import MemoryCategory
from orchestrator.catalogue.result.memory import Arena
from orchestrator.formats.chrome import process_name, thread_name
from orchestrator.formats.program import Method

# Past this many slices, state is drawn at the first step only: it is the same at every step.
_MOST_SLICES = 200_000


def describe_arenas(method: Method, tensors: Sequence[PlannedTensor]) -> list[Arena]:
    """No plan for this order of instructions can need less than the most bytes that are live at one step."""
    arenas: list[Arena] = []
    for memory_id, size in enumerate(method.arenas[1:], start=1):
        held = [tensor for tensor in tensors if tensor.memory_id == memory_id]
        change = [0] * (step_count(method) + 1)
        for tensor in held:
            change[tensor.first_step] += tensor.bytes
            change[tensor.last_step + 1] -= tensor.bytes
        lower_bound = max(accumulate(change))
        arenas.append(
            {
                "memory_id": memory_id,
                "bytes": size,
                "lower_bound_bytes": lower_bound,
                "waste_bytes": size - lower_bound,
                "tensors": len(held),
            }
        )
    return arenas


def write_plan_trace(path: Path, method: Method, tensors: Sequence[PlannedTensor]) -> None:
    """In ExecuTorch's form: a process is an arena, a thread is a step, and time is the byte offset."""
    arenas = describe_arenas(method, tensors)
    slice_count = sum(tensor.last_step - tensor.first_step + 1 for tensor in tensors)
    state_once = slice_count > _MOST_SLICES

    def pieces() -> Iterator[str]:
        about = {"arenas": arenas, "state_drawn_once": state_once}
        yield f'{{"metadata":{json.dumps(about)},"traceEvents":[\n'
        yield ",\n".join(json.dumps(label) for label in _labels(method, arenas))
        for tensor in tensors:
            opening = json.dumps(_slice(tensor)).removesuffix("}")
            once = state_once and tensor.category is MemoryCategory.STATE
            for step in range(tensor.first_step, (tensor.first_step if once else tensor.last_step) + 1):
                yield f',\n{opening}, "tid": {step}}}'
        yield "]}\n"

    write_pieces(path, pieces())


def _labels(method: Method, arenas: Sequence[Arena]) -> Iterator[Json]:
    calls = (f"{instruction.name} #{index}" for index, instruction in enumerate(method.instructions))
    steps = ["inputs", *calls, "outputs"]
    for arena in arenas:
        title = "Arena {memory_id}: {bytes} B, lower bound {lower_bound_bytes} B, waste {waste_bytes} B"
        yield {**process_name(title.format(**arena)), "pid": arena["memory_id"]}
        for step, name in enumerate(steps):
            yield {**thread_name(step, name), "pid": arena["memory_id"]}


def _slice(tensor: PlannedTensor) -> Json:
    return {
        "name": tensor.name,
        "cat": "memory_allocation",
        "ph": "X",
        "ts": tensor.offset,
        "dur": tensor.bytes,
        "pid": tensor.memory_id,
        "args": {"op_name": tensor.producer, "category": tensor.category, "bytes": tensor.bytes},
    }
