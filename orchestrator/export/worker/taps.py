"""A task: the model again, with each module's value as an output, and what PyTorch gives for those.

Such outputs can split a fusion, so this program is never timed.
"""

import itertools
import json
import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from orchestrator.export.request import ExportRequest
from orchestrator.export.samples import PREPARED, TAPS
from orchestrator.export.sidecars import MODEL, Sidecars
from orchestrator.export.worker.blame import energy
from orchestrator.export.worker.capturing import capture
from orchestrator.export.worker.causes import step
from orchestrator.export.worker.lowering import lower
from orchestrator.export.worker.modules import as_array, module_of, state_restored, tensors_in
from orchestrator.export.worker.roundings import (
    ends_rounding,
    is_by_rows,
    operator_of,
    quantizes,
    rounded_by_rows,
)
from orchestrator.export.worker.sampling import calls_in, with_tensors
from orchestrator.export.worker.sources import Example
from orchestrator.export.worker.stages import Load, in_its_dtype

_MOST_TAPS = 200  # the runner opens a file for each
# By precision: the jitter of honest arithmetic, and the noise over the signal that is never held against it.
_HONEST = {"fp32": (1e-6, 1e-7), "fp16": (1e-3, 1e-4), "int8": (1e-3, 1e-3), "8da4w": (1e-3, 1e-3)}
_MARGIN = 4.0


def run(work: Path, request: ExportRequest, load: Load, path: Path) -> None:
    example = in_its_dtype(_on_its_sample(load(), request, json.loads(path.read_bytes())), request)
    program = next(iter(capture(replace(example, partner=None, others={}), request, work)[0].values()))
    module = program.module(check_guards=False)
    taps = _taps(module.graph, request)
    leaves = pytree.tree_leaves((example.args, example.kwargs))
    tapped, inputs = _Tapped(module, taps, leaves), tuple(tensors_in(leaves))
    jitter, least = _HONEST[request.precision]
    with step(work, "running each module in PyTorch"), torch.no_grad():
        expected, shaken = (tapped.in_pytorch(inputs, amount) for amount in (0.0, jitter))
    # A last bit can flip a rounding, and flips breed. The shaken run shows how far that goes by each tap.
    drifts = (
        energy(one.double() - other.double()) / (energy(other) or 1.0)
        for one, other in zip(shaken, expected, strict=True)
    )
    allowed = (least + _MARGIN * drift for drift in itertools.accumulate(drifts, max))
    listed = [{"module": name, "allowed": one} for name, one in zip(taps.values(), allowed, strict=True)]
    (work / TAPS).write_text(json.dumps({"taps": listed}))
    arrays = {f"output_{place}": as_array(one)[None] for place, one in enumerate(expected)}
    np.savez(work / PREPARED, *(as_array(one)[None] for one in inputs), **arrays)
    with step(work, f"lowering to {request.backend}"), torch.no_grad():
        programs = {"forward": torch.export.export(tapped, inputs)}
        lower(programs, replace(example, getters=None), request, Sidecars(work / MODEL), etrecord=False)


def _on_its_sample(example: Example, request: ExportRequest, order: Any) -> Example:
    """A language model stays on its export's prompt. The calibration stays what it was."""
    if order["samples"] is None:
        return example
    calls = calls_in(Path(order["samples"]), example, request)
    args, kwargs = with_tensors(example, next(itertools.islice(calls, order["call"], None)).tensors)
    return replace(
        example, args=args, kwargs=kwargs, samples=example.samples or [(example.args, example.kwargs)]
    )


def _taps(graph: Any, request: ExportRequest) -> dict[Any, str]:
    """The node that ends each module's turn, and the module. A value that is rounded counts as that."""
    turns = itertools.groupby(_varying(graph), lambda node: module_of(node, request))
    taps = {}
    for module, nodes in turns:
        last = list(nodes)[-1]
        rounded = [one for user in last.users if _is_fixed(user) for one in user.users if ends_rounding(one)]
        if rounded or not _is_inside_fusion(last):
            taps[rounded[0] if rounded else last] = module
    order = {node: place for place, node in enumerate(graph.nodes)}
    chosen = sorted(taps, key=order.__getitem__)[::-1][:: math.ceil(len(taps) / _MOST_TAPS) or 1][::-1]
    return {node: taps[node] for node in chosen}


def _varying(graph: Any) -> Iterator[Any]:
    """The operators that give floats which depend on the inputs."""
    reached = set(graph.find_nodes(op="placeholder"))
    for node in graph.nodes:
        if node.op == "call_function" and not reached.isdisjoint(node.all_input_nodes):
            reached.add(node)
            value, names = node.meta.get("val"), map(operator_of, (node, *node.all_input_nodes[:1]))
            is_range = any(name.startswith("choose_qparams") for name in names)
            is_floats = isinstance(value, torch.Tensor) and value.is_floating_point()
            if is_floats and node.users and not is_range and not ends_rounding(node):
                yield node


def _is_fixed(node: Any) -> bool:
    return quantizes(node) and isinstance(node.args[1], float)


def _is_inside_fusion(node: Any) -> bool:
    """As a quantized convolution is before its ReLU: the backend never has that value in floats."""
    takes_fixed = any(ends_rounding(one) and _is_fixed(one.args[0]) for one in node.all_input_nodes)
    return takes_fixed and all(operator_of(user).startswith(("relu", "hardtanh")) for user in node.users)


class _Tapped(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, module: Any, taps: Collection[Any], leaves: list[Any]) -> None:
        super().__init__()
        self.module, self._taps = module, taps
        self._constants = [None if isinstance(leaf, torch.Tensor) else (leaf,) for leaf in leaves]

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        return self._values(_Tapping(self.module, self._taps), inputs)

    def in_pytorch(self, inputs: tuple[Any, ...], jitter: float) -> tuple[Any, ...]:
        with state_restored(self.buffers()):
            return self._values(
                _AsOnADevice(self.module, self._taps, jitter), [one.clone() for one in inputs]
            )

    def _values(self, tapping: "_Tapping", inputs: Any) -> tuple[Any, ...]:
        given = iter(inputs)
        tapping.run(*(one[0] if one else next(given) for one in self._constants), enable_io_processing=False)
        return tuple(tapping.values)


class _Tapping(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any, taps: Collection[Any]) -> None:
        super().__init__(module)
        self.values: list[Any] = []
        self._taps = taps

    def run_node(self, node: Any) -> Any:
        value = self.value_of(node)
        if node in self._taps:
            # A backend fuses a dequantizing node only with a single user, and later nodes may work in place.
            self.values.append(self.value_of(node) if ends_rounding(node) else value.clone())
        return value

    def value_of(self, node: Any) -> Any:
        return super().run_node(node)


class _AsOnADevice(_Tapping):
    def __init__(self, module: Any, taps: Collection[Any], jitter: float) -> None:
        super().__init__(module, taps)
        self._jitter, self._random = jitter, torch.Generator().manual_seed(0)
        self._shaken = {node.args[0].args[0] if ends_rounding(node) else node for node in taps}

    def value_of(self, node: Any) -> Any:
        if quantizes(node) and is_by_rows(node):
            return rounded_by_rows(self.env[node.args[0]])
        if ends_rounding(node) and is_by_rows(node.args[0]):
            return self.env[node.args[0]]
        value = super().value_of(node)
        if not self._jitter or node not in self._shaken:
            return value
        return (value * (1 + self._jitter * torch.randn(value.shape, generator=self._random))).to(value.dtype)
