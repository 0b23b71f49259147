"""Where a quantized graph rounds, and a way to run it with only some of that rounding."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from orchestrator.export.request import ExportRequest
from orchestrator.export.worker.modules import module_of, state_restored, tensors_in
from orchestrator.export.worker.quantizing import MARK, quantize_layer

_LINEAR, _EMBEDDING = torch.ops.aten.linear.default, torch.ops.aten.embedding.default
_WEIGHTED = ("linear", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "convolution")
_COSTLY = (*_WEIGHTED, "matmul", "bmm", "scaled_dot_product_attention")


def operator_of(node: Any) -> str:
    return getattr(node.target, "__name__", "").partition(".")[0] if node.op == "call_function" else ""


def quantizes(node: Any) -> bool:
    return operator_of(node).startswith("quantize")


def ends_rounding(node: Any) -> bool:
    """Whether it turns back into floats what the node before it quantized."""
    return operator_of(node).startswith("dequantize") and quantizes(node.args[0])


def is_by_rows(quantize: Any) -> bool:
    """For a dynamic range, the graph says one a tensor, and XNNPACK takes one a row."""
    return str(quantize.target).endswith("quantize_per_tensor.tensor")


def rounded_by_rows(values: Any) -> Any:
    low, high = values.amin(-1, True).clamp(max=0), values.amax(-1, True).clamp(min=0)
    step = ((high - low) / 255).clamp(min=torch.finfo(values.dtype).tiny)
    zero = (-low / step).round()
    return (((values / step).round() + zero).clamp(0, 255) - zero) * step


@dataclass(eq=False)
class Rounding:
    """Of one tensor. The quantized module that gives it is to blame, or else the one that takes it."""

    module: str
    holders: set[str]  # it goes only once all of these are kept in floats
    nodes: list[Any] = field(default_factory=list)


def roundings_in(graph: Any, request: ExportRequest) -> list[Rounding]:
    of_node: dict[Any, Rounding] = {}
    of_giver: dict[Any, Rounding] = {}
    for node in filter(ends_rounding, graph.nodes):
        giver = node.args[0].args[0]
        takers = [user for user in node.users if getattr(user.meta.get(MARK), "input_qspec_map", None)]
        if _passes_on(giver) and giver.all_input_nodes[0] in of_node:
            rounding = of_node[giver.all_input_nodes[0]]
        elif giver.op == "call_function" and getattr(giver.meta.get(MARK), "output_qspec", None):
            module = module_of(_first_of_fusion(giver), request)
            rounding = of_giver.setdefault(giver, Rounding(module, {module}))
        else:
            module = module_of(next(iter(takers or node.users)), request)
            rounding = Rounding(module, {module})
        rounding.holders |= {module_of(taker, request) for taker in takers if not _passes_on(taker)}
        rounding.nodes.append(node)
        of_node[node] = rounding
    return list(dict.fromkeys(of_node.values()))


def _passes_on(node: Any) -> bool:
    """As pooling and reshaping do, whose output keeps the range of their input."""
    return hasattr(getattr(node.meta.get(MARK), "output_qspec", None), "edge_or_node")


def _first_of_fusion(node: Any) -> Any:
    while (mark := node.meta.get(MARK)) and not mark.input_qspec_map and node.all_input_nodes:
        node = node.all_input_nodes[0]
    return node


class PartlyQuantized(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs a graph whose weights are still floats, and quantizes only what each call names."""

    def __init__(self, module: Any, layers: Mapping[str, Any], request: ExportRequest) -> None:
        """`layers` are those whose own weights may be quantized."""
        super().__init__(module)
        self.work: dict[str, float] = {}  # each module's multiplications in a call
        self.weights = 0
        self._request, self._layers = request, layers
        self._layer_of = {
            node: name
            for node in module.graph.nodes
            if node.target in (_LINEAR, _EMBEDDING)
            for name in self._owners(node)
            if name in layers
        }
        self._rounded_weights: dict[object, Any] = {}
        self._exact: dict[Any, Any] = {}

    def _owners(self, node: Any) -> tuple[str, str]:
        """A module may call with the weight of a layer inside it, as `MultiheadAttention` does."""
        weight = str(node.args[node.target is _LINEAR].target).removesuffix(".weight")
        return weight, module_of(node, self._request)

    def exact(self, tensors: list[Any]) -> list[Any]:
        """Comes first for each sample. Later calls reuse its values up to their first rounding."""
        self._exact, self.work, self.weights = {}, {}, 0
        return self.quantized(tensors, (), {})

    def quantized(
        self, tensors: list[Any], roundings: Collection[Rounding], precisions: Mapping[str, str]
    ) -> list[Any]:
        self._active = {node for rounding in roundings for node in rounding.nodes}
        self._precisions, self._has_rounded = precisions, False
        with state_restored(self.module.buffers()):
            return tensors_in(self.run(*copy.deepcopy(tensors), enable_io_processing=False))

    def run_node(self, node: Any) -> Any:
        if quantizes(node) and all(map(ends_rounding, node.users)):
            return self.fetch_args_kwargs_from_env(node)  # put off until it is known to be wanted
        if ends_rounding(node) and isinstance(self.env[node.args[0]], tuple):
            return self._rounded(node)
        if precision := self._precisions.get(name := self._layer_of.get(node, "")):
            self._has_rounded = True
            return self._quantized_layer(node, name, precision)
        self._has_rounded |= not self._active.isdisjoint(node.all_input_nodes)
        if self._has_rounded or operator_of(node) not in _COSTLY:
            return super().run_node(node)
        if node not in self._exact:
            self._exact[node] = super().run_node(node)
            self._count(node)
        return self._exact[node].clone()

    def _count(self, node: Any) -> None:
        if operator_of(node) in _WEIGHTED:
            weight, module = self.env[node.args[1]], module_of(node, self._request)
            self.work[module] = self.work.get(module, 0) + self._exact[node].numel() * weight[0].numel()
            self.weights += weight.numel()

    def _rounded(self, node: Any) -> Any:
        quantize, ((args, kwargs), *rest) = node.args[0], self.map_nodes_to_values(node.args, node)
        if node not in self._active:
            return args[0]
        if is_by_rows(quantize):
            return rounded_by_rows(args[0])
        if node in self._rounded_weights:
            return self._rounded_weights[node]
        rounded = node.target(quantize.target(*args, **kwargs), *rest, **node.kwargs)
        if quantize.args[0].op == "get_attr":
            self._rounded_weights[node] = rounded
        return rounded

    def _quantized_layer(self, node: Any, name: str, precision: str) -> Any:
        if (name, precision) not in self._rounded_weights:
            quantize_layer(layer := copy.deepcopy(self._layers[name]), precision)
            self._rounded_weights[name, precision] = layer.weight.dequantize()
        weight, (args, kwargs) = self._rounded_weights[name, precision], self.fetch_args_kwargs_from_env(node)
        if node.target is _EMBEDDING:
            return node.target(weight, *args[1:], **kwargs)
        return node.target(rounded_by_rows(args[0]), weight, *args[2:], **kwargs)
