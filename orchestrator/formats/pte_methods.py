"""Decodes one ExecutionPlan of a `.pte`, by the slots of ExecuTorch's `schema/program.fbs`."""

from collections.abc import Iterable, Sequence
from itertools import islice

from orchestrator.formats.flatbuffer import Damaged, Table
from orchestrator.formats.program import (
    DTYPES,
    Allocation,
    Delegate,
    Instruction,
    Method,
    Other,
    Tensor,
    TensorList,
    Value,
)

PLAN_NAME, _CONTAINERS, _VALUES, _INPUTS, _OUTPUTS, _CHAINS, _OPERATORS, PLAN_DELEGATES, _ARENAS = range(9)
_CHAIN_INSTRUCTIONS = 2
_TENSOR_EXTRA = 9
_NONE, _INT, _BOOL, _DOUBLE, _TENSOR, _STRING = range(1, 7)
_INT_LIST = 7
_SCALAR_LISTS = {_INT_LIST: "int_list", 8: "double_list", 9: "bool_list"}
_TENSOR_LISTS = (10, 11)
_KERNEL, _DELEGATE, _MOVE, _JUMP, _FREE = range(1, 6)
_DYNAMISM = {0: "static", 1: "bounded"}
_MAX_RANK = 64


def operator_names(plan: Table) -> tuple[str, ...]:
    return tuple(".".join(filter(None, (op.string(0), op.string(1)))) for op in plan.tables(_OPERATORS))


def is_getter(plan: Table) -> bool:
    return not any(chain.vector(_CHAIN_INSTRUCTIONS, 4)[1] for chain in plan.tables(_CHAINS))


def valueless_input(plan: Table) -> int | None:
    """The place of an int that was marked dynamic. It is stored as None, like a real None, but is used."""
    inputs = plan.integers(_INPUTS, "i")
    values = list(islice(plan.tables(_VALUES), max(inputs, default=-1) + 1))
    empty = [index for index in inputs if 0 <= index < len(values) and values[index].unsigned(0, 1) == _NONE]
    if not empty:
        return None
    steps = (step for chain in plan.tables(_CHAINS) for step in chain.tables(_CHAIN_INSTRUCTIONS))
    calls = (_union(step) for step in steps if step.unsigned(0, 1) in (_KERNEL, _DELEGATE))
    lists = (_union(value) for value in plan.tables(_VALUES) if value.unsigned(0, 1) == _INT_LIST)
    used = {index for call in calls for index in call.integers(1, "i")}
    used.update(index for items in lists for index in items.integers(0, "q"))
    return next((inputs.index(index) for index in empty if index in used), None)


def external_tensor_names(plan: Table) -> list[str]:
    """Reads only as much of each value as it takes to tell."""
    names = []
    for value in plan.tables(_VALUES):
        if value.unsigned(0, 1) == _TENSOR:
            name, external = _name_and_location(_union(value))
            if external and name:
                names.append(name)
    return names


def read_method(plan: Table, delegates: tuple[Delegate, ...]) -> Method:
    if containers := plan.table(_CONTAINERS):
        containers.vector(0), containers.vector(1)  # unused, but a cut may fall in them
    operators = operator_names(plan)
    backends = [delegate.backend for delegate in delegates]
    arenas = plan.integers(_ARENAS, "q")[1:]
    method = Method(
        name=plan.string(PLAN_NAME),
        values=tuple(_value(value) for value in plan.tables(_VALUES)),
        inputs=plan.integers(_INPUTS, "i"),
        outputs=plan.integers(_OUTPUTS, "i"),
        chains=tuple(
            tuple(_instruction(step, operators, backends) for step in chain.tables(_CHAIN_INSTRUCTIONS))
            for chain in plan.tables(_CHAINS)
        ),
        operators=operators,
        delegates=delegates,
        arenas=(0, *arenas),
    )
    _check_references(method)
    return method


def _union(holder: Table) -> Table:
    table = holder.table(1)
    if table is None:
        raise Damaged("a value or an instruction has no content")
    return table


def _value(holder: Table) -> Value:
    kind = holder.unsigned(0, 1)
    if kind == _NONE:
        return Other("none")
    table = _union(holder)
    if kind == _TENSOR:
        return _tensor(table)
    if kind in _TENSOR_LISTS:
        return TensorList(table.integers(0, "i"))
    if kind == _INT:
        return Other("int", table.signed(0, 8))
    if kind == _BOOL:
        return Other("bool", bool(table.unsigned(0, 1)))
    if kind == _DOUBLE:
        return Other("double", table.double(0))
    if kind == _STRING:
        return Other("string", table.string(0))
    return Other(_SCALAR_LISTS.get(kind, "unknown"))


def _tensor(table: Table) -> Tensor:
    scalar_type = table.signed(0, 1)
    dtype, item_size = DTYPES.get(scalar_type, (f"dtype{scalar_type}", 0))
    shape = table.integers(2, "i")
    if len(shape) > _MAX_RANK or min(shape, default=0) < 0:
        raise Damaged("a tensor has an impossible shape")
    allocation = table.table(6)
    name, external = _name_and_location(table)
    return Tensor(
        dtype=dtype,
        item_size=item_size,
        shape=shape,
        dim_order=table.integers(3, "B"),
        dynamism=_DYNAMISM.get(table.unsigned(8, 1), "unbounded"),
        allocation=_allocation(allocation) if allocation else None,
        data_index=table.unsigned(5, 4),
        name=name,
        external=external,
    )


def _name_and_location(tensor: Table) -> tuple[str | None, bool]:
    extra = tensor.table(_TENSOR_EXTRA)
    return (extra.string(1) or None, extra.unsigned(2, 1) == 1) if extra else (None, False)


def _allocation(table: Table) -> Allocation:
    return Allocation(table.unsigned(0, 4), table.unsigned(1, 4) | table.unsigned(2, 4) << 32)


def _instruction(holder: Table, operators: Sequence[str], backends: Sequence[str]) -> Instruction:
    kind, table = holder.unsigned(0, 1), _union(holder)
    first = table.signed(0, 4)
    if kind == _KERNEL:
        _check_indices([first], len(operators), "operator")
        return Instruction("kernel", operators[first], table.integers(1, "i"), first)
    if kind == _DELEGATE:
        _check_indices([first], len(backends), "delegate")
        scratch = tuple(
            (_allocation(place), buffer.unsigned(1, 8))
            for buffer in table.tables(2)
            if (place := buffer.table(0))
        )
        return Instruction("delegate", backends[first], table.integers(1, "i"), first, scratch)
    if kind == _MOVE:
        return Instruction("move", "move", (first, table.signed(1, 4)))
    if kind == _JUMP:
        return Instruction("jump", "jump", (first,), table.signed(1, 4))
    if kind == _FREE:
        return Instruction("free", "free", (first,))
    return Instruction("unknown", "unknown", ())


def _check_references(method: Method) -> None:
    """After this, callers may index with what they read."""
    count = len(method.values)
    if min(method.arenas) < 0:
        raise Damaged("an arena has a negative size")
    _check_indices(method.inputs + method.outputs, count, "value")
    for instruction in method.instructions:
        _check_indices(instruction.args, count, "value")
        _check_indices((place.memory_id for place, _ in instruction.scratch), len(method.arenas), "arena")
    for value in method.values:
        if isinstance(value, TensorList):
            _check_indices((item for item in value.items if item != -1), count, "value")
        elif isinstance(value, Tensor) and value.allocation:
            _check_indices([value.allocation.memory_id], len(method.arenas), "arena")


def _check_indices(indices: Iterable[int], count: int, what: str) -> None:
    for index in indices:
        if not 0 <= index < count:
            raise Damaged(f"it refers to {what} {index} of {count}")
