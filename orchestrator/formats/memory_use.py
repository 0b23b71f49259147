"""How a method uses its memory: what it carries between calls, and which weights it only looks up."""

from orchestrator.formats.operands import operands
from orchestrator.formats.program import Allocation, Method, Tensor

State = dict[Allocation | str, int]  # bytes by place in the plan, or by name where the caller provides them


def carried_state(method: Method) -> State:
    """What is read before anything is written in its place lasts from one call to the next."""
    state: State = {}
    written = {method.tensor(index).allocation for index in method.tensor_indices(method.inputs)}
    for reads, writes in operands(method):
        for tensor in map(method.tensor, reads):
            if tensor.allocation and tensor.allocation not in written:
                state.setdefault(tensor.allocation, tensor.nbytes)
            elif tensor.name and not tensor.allocation and not tensor.constant:
                state[tensor.name] = tensor.nbytes
        written.update(method.tensor(index).allocation for index in writes)
    return state


def has_own_arenas(state: State, prefill: Method, decode: Method) -> bool:
    """Whether the arenas that hold the state are alike in both methods, and hold nothing else."""
    arenas = {place.memory_id for place in state if isinstance(place, Allocation)}
    places = (value.allocation for value in prefill.values + decode.values if isinstance(value, Tensor))
    alone = all(place in state for place in places if place and place.memory_id in arenas)
    return alone and all(prefill.arenas[arena] == decode.arenas[arena] for arena in arenas)


def lookup_bytes(method: Method) -> int:
    """An embedding table that is tied to the output layer is read whole."""
    tables: dict[tuple[int, str | None], int] = {}
    read_whole = set()
    for instruction in method.instructions:
        for tensor in map(method.tensor, method.tensor_indices(instruction.args)):
            if tensor.constant and "::embedding" in instruction.name:
                tables[tensor.data_index, tensor.name] = tensor.nbytes
            elif tensor.constant:
                read_whole.add((tensor.data_index, tensor.name))
    return sum(size for data, size in tables.items() if data not in read_whole)
