"""Recovers the memory plan's tensors and their lifetimes from a method's instructions.

Step 0 holds the inputs, step n + 1 is instruction n, and one last step holds the outputs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from orchestrator.analysis.memory.vocabulary import MemoryCategory
from orchestrator.formats.program import Allocation, Instruction, Method

_VIEW = "executorch_prim::et_view"
_COPY_INTO_FIRST = "executorch_prim::et_copy_index"


@dataclass(eq=False)
class PlannedTensor:
    """One tensor's storage. Its views, and the results of changing it in place, are the same storage."""

    name: str
    category: MemoryCategory
    memory_id: int
    offset: int
    bytes: int
    first_step: int
    last_step: int
    producer: str | None = None
    writes: set[int] = field(default_factory=set)  # the steps that write to it
    is_read: bool = False

    @property
    def end(self) -> int:
        return self.offset + self.bytes


def step_count(method: Method) -> int:
    return len(method.instructions) + 2


def planned_tensors(method: Method) -> list[PlannedTensor]:
    """In the order of their first steps. No two overlap in both place and time."""
    walk = _Walk(method)
    for index in method.tensor_indices(method.inputs):
        walk.create(index, MemoryCategory.INPUT, 0)
    for step, instruction in enumerate(method.instructions, start=1):
        walk.follow(instruction, step)
    last_step = step_count(method) - 1
    for index in method.tensor_indices(method.outputs):
        walk.read(index, last_step)

    for tensor in walk.tensors:
        if tensor.category is MemoryCategory.STATE:
            tensor.first_step, tensor.last_step = 0, last_step
        elif tensor.category is MemoryCategory.ACTIVATION and not tensor.is_read:
            tensor.category = MemoryCategory.TEMPORARY
    _extend_over_loops(walk.tensors, method.instructions)
    return _merge_overlapping(tensor for tensor in walk.tensors if tensor.bytes)


class _Walk:
    """Follows the instructions in order, and notes which storage each value stands for."""

    def __init__(self, method: Method) -> None:
        self.tensors: list[PlannedTensor] = []
        self._method = method
        self._storages: dict[int, list[PlannedTensor]] = {}  # several, after the branches of a condition
        self._latest: dict[tuple[Allocation, int], PlannedTensor] = {}

    def follow(self, instruction: Instruction, step: int) -> None:
        producer = f"{instruction.name} #{step - 1}"
        if instruction.kind == "move" or instruction.name.startswith(_VIEW):
            source, target = instruction.args[0], instruction.args[-1]
            for index in self._method.tensor_indices([source]):
                self._storages[target] = [*self._storages.get(target, []), *self.read(index, step)]
            return
        written = self._written(instruction)
        for index in self._method.tensor_indices(instruction.args):
            if index not in written:
                self.read(index, step)
        for index in written:
            if index not in self._storages:
                self.create(index, MemoryCategory.ACTIVATION, step, producer)
            for tensor in self._storages[index]:
                tensor.writes.add(step)
                tensor.last_step = step
        for place, size in instruction.scratch:
            category = MemoryCategory.TEMPORARY
            self.tensors.append(
                PlannedTensor("scratch", category, place.memory_id, place.offset, size, step, step, producer)
            )

    def create(self, index: int, category: MemoryCategory, step: int, producer: str | None = None) -> None:
        value = self._method.tensor(index)
        self._storages[index] = []
        if (place := value.allocation) is None:
            return
        if value.data_index or value.name:
            category, producer = MemoryCategory.STATE, None
        name = f"{value.name or f'value {index}'} {value.dtype}{list(value.shape)}"
        tensor = PlannedTensor(
            name, category, place.memory_id, place.offset, value.nbytes, step, step, producer
        )
        self.tensors.append(tensor)
        self._storages[index].append(tensor)
        self._latest[place, value.nbytes] = tensor

    def read(self, index: int, step: int) -> list[PlannedTensor]:
        # The exporter writes no instruction for a static view: it is a new value in its base's place.
        # What is read, and neither written before nor a view, lasts from one inference to the next.
        if index not in self._storages:
            if base := self._same_place(index):
                self._storages[index] = [base]
            else:
                self.create(index, MemoryCategory.STATE, step)
        for tensor in self._storages[index]:
            tensor.last_step, tensor.is_read = step, True
        return self._storages[index]

    def _same_place(self, index: int) -> PlannedTensor | None:
        value = self._method.tensor(index)
        return self._latest.get((value.allocation, value.nbytes)) if value.allocation else None

    def _written(self, instruction: Instruction) -> list[int]:
        if instruction.kind == "delegate":
            return self._method.tensor_indices(self._delegate_outputs(instruction.args))
        if instruction.kind != "kernel":
            return []
        in_place = instruction.name.startswith(_COPY_INTO_FIRST)
        return self._method.tensor_indices(instruction.args[:1] if in_place else instruction.args[-1:])

    def _delegate_outputs(self, args: Sequence[int]) -> Sequence[int]:
        """Nothing marks where a delegate's inputs end, but its outputs are new values, numbered in a row."""
        first = len(args) - 1
        while first > 0 and args[first - 1] == args[first] - 1 and self._may_be_output(args[first - 1]):
            first -= 1
        return args[first:]

    def _may_be_output(self, index: int) -> bool:
        if index in self._storages:
            return False
        if not self._method.tensor_indices([index]):
            return True
        # A tensor that nothing has read yet cannot have given up its place, so this is a view of it.
        base = self._same_place(index)
        return base is None or base.is_read


def _extend_over_loops(tensors: Sequence[PlannedTensor], instructions: Sequence[Instruction]) -> None:
    for step, instruction in enumerate(instructions, start=1):
        loop_start = instruction.target + 1
        if instruction.kind == "jump" and loop_start <= step:
            for tensor in tensors:
                if tensor.first_step < loop_start <= tensor.last_step:
                    tensor.last_step = max(tensor.last_step, step)


def _merge_overlapping(tensors: Iterable[PlannedTensor]) -> list[PlannedTensor]:
    """A tensor that the plan puts inside a live one is that one, changed in place."""
    kept: dict[PlannedTensor, None] = {}
    live: list[PlannedTensor] = []
    for tensor in sorted(tensors, key=lambda one: one.first_step):
        live = [other for other in live if other.last_step >= tensor.first_step]
        base, *rest = [
            *(
                other
                for other in live
                if other.offset < tensor.end
                and tensor.offset < other.end
                and other.memory_id == tensor.memory_id
            ),
            tensor,
        ]
        if base is tensor:
            kept[tensor] = None
            live.append(tensor)
        for other in rest:
            end = max(base.end, other.end)
            base.offset = min(base.offset, other.offset)
            base.bytes = end - base.offset
            base.last_step = max(base.last_step, other.last_step)
            base.writes |= other.writes
            if other is not tensor:
                del kept[other]
                live.remove(other)
    return list(kept)
