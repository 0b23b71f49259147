"""Inputs with their expected outputs, from an export, a bundled program or the user's file."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.export.sidecars import DECODER_LOGITS, Sidecars
from orchestrator.formats.arrays import Array, decode, encode, numpy_dtype, read_arrays
from orchestrator.formats.binding import bind, by_number
from orchestrator.formats.bundled import BundledTensor, is_bundled, read_test_case
from orchestrator.formats.program import Method, Tensor
from orchestrator.storage.derived import keep

OUTPUT_NAME = re.compile(r"output(_?[0-9]+)?")


@dataclass(frozen=True)
class Example:
    path: Path
    inputs: list[Array]
    outputs: list[Array]  # none where there is no reference

    def for_runner(self, method: Method) -> tuple[dict[str, HostFile], list[Json | None]]:
        """The files to push, and the job's `inputs`: one entry for each of the method's arguments."""
        values = [method.values[index] for index in method.inputs]
        wanted = {place: value for place, value in enumerate(values) if isinstance(value, Tensor)}
        takes = ", ".join(f"{tensor.dtype}{list(tensor.shape)}" for tensor in wanted.values()) or "no tensor"
        remedy = f"`{method.name}` takes {takes}."
        if len(self.inputs) != len(wanted):
            raise UsageError(f"{self.path} holds {len(self.inputs)} inputs, not {len(wanted)}", remedy)
        files: dict[str, HostFile] = {}
        entries: list[Json | None] = [None] * len(values)
        for index, (array, (place, tensor)) in enumerate(zip(self.inputs, wanted.items(), strict=True)):
            if array.shape[1:] in (tensor.shape, tensor.shape[1:]) and misfit_of_shape(array.shape, tensor):
                remedy += " To run many inputs and measure quality on them, give the file to --samples."
            if misfit := misfit_of_shape(array.shape, tensor) or misfit_of_values(array, tensor):
                raise UsageError(f"Input {index} of {self.path} {misfit}", remedy)
            role = f"input.{index}"
            files[role] = keep(encode(array, tensor.dtype), ".bin")
            entries[place] = {"role": role, "dtype": tensor.dtype, "shape": list(array.shape)}
        return files, entries

    def reference(self) -> HostFile:
        stream = io.BytesIO()
        np.savez(stream, *self.outputs)
        return keep(stream.getvalue(), ".npz")


def of_export(sidecars: Sidecars) -> Example:
    outputs = read_arrays(sidecars.outputs) if sidecars.outputs.is_file() else {}
    outputs.pop(DECODER_LOGITS, None)
    return Example(sidecars.inputs, _in_order(read_arrays(sidecars.inputs)), _in_order(outputs))


def decoder_reference(sidecars: Sidecars) -> HostFile | None:
    logits = read_arrays(sidecars.outputs).get(DECODER_LOGITS)
    return None if logits is None else Example(sidecars.outputs, [], [logits]).reference()


def of_bundle(path: Path, method: str) -> Example | None:
    case = read_test_case(path, method) if is_bundled(path) else None
    if case is None:
        return None
    inputs, outputs = case
    return Example(path, list(map(_row_major, inputs)), list(map(_row_major, outputs)))


def of_user(path: Path, method: str, own: Example | None, names: Sequence[str]) -> Example:
    """`names` are the export's arguments. The model's own reference holds only for its own inputs."""
    if is_bundled(path):
        if bundled := of_bundle(path, method):
            return bundled
        raise UsageError(f"{path} holds no test case for `{method}`", "Choose another with --method.")
    arrays = read_arrays(path)
    outputs = {
        name: array for name, array in arrays.items() if OUTPUT_NAME.fullmatch(name) and name not in names
    }
    inputs = {name: array for name, array in arrays.items() if name not in outputs}
    example = Example(path, [inputs[key] for key in bind(path, list(inputs), names)], _in_order(outputs))
    if (
        own
        and not outputs
        and len(own.inputs) == len(inputs)
        and all(map(np.array_equal, own.inputs, example.inputs))
    ):
        return replace(example, outputs=own.outputs)
    return example


def _in_order(arrays: dict[str, Array]) -> list[Array]:
    return [arrays[key] for key in by_number(list(arrays)) or arrays]


def _row_major(tensor: BundledTensor) -> Array:
    stored = decode(tensor.data, tensor.dtype, [tensor.shape[dim] for dim in tensor.dim_order])
    return stored.transpose(np.argsort(tensor.dim_order))


def misfit_of_shape(shape: tuple[int, ...], tensor: Tensor) -> str | None:
    within = len(shape) == len(tensor.shape) and all(map(int.__le__, shape, tensor.shape))
    fits = shape == tensor.shape or (tensor.dynamism != "static" and within)
    return None if fits else f"has shape {list(shape)}"


def misfit_of_values(array: Array, tensor: Tensor) -> str | None:
    """Another width of the same kind of number fits, since NumPy's default is 64 bits."""
    target = numpy_dtype(tensor.dtype)
    if array.dtype.kind.replace("u", "i") != target.kind.replace("u", "i"):
        return f"is {array.dtype.name}"
    with np.errstate(over="ignore"):
        converted = array.astype(target)
    lost = converted != array if target.kind in "iu" else np.isinf(converted) != np.isinf(array)
    return f"has values that {tensor.dtype} cannot hold" if np.any(lost) else None
