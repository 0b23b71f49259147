"""What a `.pte` holds, for `orchestrate inspect`. It reads the graphs and none of the weights."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from orchestrator.catalogue.result.common import Operand
from orchestrator.formats.operands import describe_tensors
from orchestrator.formats.program import NO_FALLBACKS, Method, Other, Tensor
from orchestrator.formats.pte import check_program, read_program, read_xnnpack_graphs
from orchestrator.formats.xnnpack import Graph


class Partition(TypedDict):
    instruction: int
    backend: str
    bytes: int  # of its blob
    operators: dict[str, int] | None  # known for XNNPACK


class MethodOverview(TypedDict):
    name: str
    inputs: list[Operand | str]  # a value that is no tensor is given by its kind
    outputs: list[Operand | str]
    partitions: list[Partition]
    kernels: dict[str, int]
    fallbacks: dict[str, int]  # the kernels that do work, in a method that has a delegate
    planned_bytes: int


class Overview(TypedDict):
    bytes: int
    backends: list[str]
    methods: list[MethodOverview]
    constants: dict[str, list[int | float | str | None]]  # the methods that only return values
    weights: dict[str, int]  # bytes by dtype
    other_delegate_bytes: int  # blobs whose weights only their backend can tell apart
    external_tensors: int
    too_old: bool


def overview(path: Path) -> Overview:
    """Raises `UsageError`."""
    summary, program = check_program(path), read_program(path)
    methods = [method for name, method in program.methods.items() if name not in summary.getters]
    graphs = {method.name: read_xnnpack_graphs(path, method.name) for method in methods}
    # Methods and partitions share a weight under one key.
    stored = dict(weight for method in methods for weight in _weights(method, graphs[method.name]))
    weights: Counter[str] = Counter()
    for dtype, size in stored.values():
        weights[dtype] += size
    return {
        "bytes": path.stat().st_size,
        "backends": list(summary.backends),
        "methods": [_method(method, graphs[method.name]) for method in methods],
        "constants": {name: _returned(program.methods[name]) for name in summary.getters},
        "weights": dict(weights.most_common()),
        "other_delegate_bytes": sum(
            delegate.size
            for method in methods
            for index, delegate in enumerate(method.delegates)
            if index not in graphs[method.name]
        ),
        "external_tensors": len(summary.external_tensors),
        "too_old": summary.inline_constants,
    }


def _method(method: Method, graphs: dict[int, Graph]) -> MethodOverview:
    partitions: list[Partition] = [
        {
            "instruction": index,
            "backend": call.name,
            "bytes": method.delegates[call.target].size,
            "operators": _kinds(graphs[call.target]) if call.target in graphs else None,
        }
        for index, call in enumerate(method.instructions)
        if call.kind == "delegate"
    ]
    kernels = dict(Counter(call.name for call in method.instructions if call.kind == "kernel").most_common())
    return {
        "name": method.name,
        "inputs": [_value(method, index) for index in method.inputs],
        "outputs": [_value(method, index) for index in method.outputs[method.written_inputs :]],
        "partitions": partitions,
        "kernels": kernels,
        "fallbacks": {
            name: n for name, n in kernels.items() if partitions and not name.startswith(NO_FALLBACKS)
        },
        "planned_bytes": method.planned_bytes,
    }


def _kinds(graph: Graph) -> dict[str, int]:
    return dict(Counter(node.kind for node in graph.nodes).most_common())


def _value(method: Method, index: int) -> Operand | str:
    value = method.values[index]
    if isinstance(value, Tensor):
        return describe_tensors(method, [index])[0]
    return value.kind if isinstance(value, Other) else "tensor_list"


def _returned(getter: Method) -> list[int | float | str | None]:
    values = (getter.values[index] for index in getter.outputs)
    return [value.value if isinstance(value, Other) and _is_finite(value.value) else None for value in values]


def _is_finite(value: object) -> bool:
    return not isinstance(value, float) or math.isfinite(value)


def _weights(method: Method, graphs: dict[int, Graph]) -> Iterator[tuple[object, tuple[str, int]]]:
    """Each one's key, dtype and bytes."""
    for value in method.values:
        if isinstance(value, Tensor) and value.constant:
            yield value.name if value.external else value.data_index, (value.dtype, value.nbytes)
    for index, graph in graphs.items():
        for number, tensor in graph.values.items():
            if tensor.constant:
                key, size = tensor.constant
                yield key or (method.name, index, number), (tensor.dtype, size)
