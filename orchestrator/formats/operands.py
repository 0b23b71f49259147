"""Tells an instruction's input tensors from its outputs, which a `.pte` keeps in one list."""

from collections.abc import Iterator

from orchestrator.catalogue.result.common import Operand
from orchestrator.formats.program import Instruction, Method


def operands(method: Method) -> Iterator[tuple[list[int], list[int]]]:
    """For each instruction, the indices of the tensors that it reads and of those that it writes."""
    defined = set(method.tensor_indices(method.inputs))
    for instruction in method.instructions:
        if instruction.kind == "kernel":
            inputs, outputs = _kernel_operands(method, instruction)
        elif instruction.kind == "delegate":
            split = _delegate_input_count(method, instruction, defined)
            inputs = method.tensor_indices(instruction.args[:split])
            outputs = method.tensor_indices(instruction.args[split:])
        else:
            inputs, outputs = method.tensor_indices(instruction.args[:1]), []
        defined.update(method.tensor_indices(instruction.args))
        yield inputs, outputs


def described_operands(method: Method) -> Iterator[tuple[list[Operand], list[Operand]]]:
    for inputs, outputs in operands(method):
        yield describe_tensors(method, inputs), describe_tensors(method, outputs)


def describe_tensors(method: Method, indices: list[int]) -> list[Operand]:
    described: list[Operand] = []
    for tensor in map(method.tensor, indices):
        described.append({"dtype": tensor.dtype, "shape": list(tensor.shape)})
        if tensor.dynamism != "static":
            described[-1]["dynamic"] = True
    return described


def _kernel_operands(method: Method, instruction: Instruction) -> tuple[list[int], list[int]]:
    inputs = method.tensor_indices(instruction.args[:-1])
    outputs = method.tensor_indices(instruction.args[-1:])
    in_place = instruction.name.partition(".")[0].endswith("_")
    if outputs and not in_place and inputs[-len(outputs) :] == outputs:
        del inputs[-len(outputs) :]
    return inputs, outputs


def _delegate_input_count(method: Method, instruction: Instruction, defined: set[int]) -> int:
    args = instruction.args
    stated = method.delegates[instruction.target].output_count
    if stated is not None and stated <= len(args):
        return len(args) - stated
    # The outputs are new values, numbered in a row. A view that has no instruction can pass for one.
    count = len(args)
    while count > 1 and args[count - 1] not in defined and not _is_constant(method, args[count - 1]):
        if count < len(args) and args[count - 1] + 1 != args[count]:
            break
        count -= 1
    return count


def _is_constant(method: Method, index: int) -> bool:
    return any(method.tensor(tensor).constant for tensor in method.tensor_indices([index]))
