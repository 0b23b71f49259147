"""Quantization: of the captured graph for int8, and of the module's layers for 8da4w and language models."""

import copy
from collections.abc import Callable
from typing import Any

import torch

from device_agents.errors import UsageError
from orchestrator.export.keeping import check_matches, kept_precision, rules_of
from orchestrator.export.request import QUANTIZATIONS, ExportRequest
from orchestrator.export.worker import backends
from orchestrator.export.worker.modules import module_of, modules_by_name, state_restored
from orchestrator.export.worker.sources import Example

MARK = "quantization_annotation"
_GROUP = 32  # of weights that share a scale in 4 bits


def is_by_graph(example: Example, request: ExportRequest) -> bool:
    return request.quantize == "int8" and not example.is_language_model


def layer_precisions(example: Example, request: ExportRequest) -> dict[str, str]:
    """Of the layers whose own weights are quantized, ahead of the capture."""
    modules, by_graph = modules_by_name(example.module, request), is_by_graph(example, request)
    nodes = example.program.graph.nodes if example.program else ()
    check_matches(request.keep, {*modules, *(module_of(node, request) for node in nodes)})
    chosen, able = {}, {}
    for name, layer in modules.items() if request.quantize != "none" else ():
        is_linear = isinstance(layer, torch.nn.Linear)
        if is_linear or isinstance(layer, torch.nn.Embedding):
            usual = request.quantize if is_linear else "fp32" if by_graph else "int8"
            precision = kept_precision(request.keep, name) or usual
            able[name] = ("int8",) if layer.weight.shape[-1] % _GROUP else ("int8", "8da4w")
            if precision in able[name] and not (by_graph and is_linear and precision == "int8"):
                chosen[name] = precision
    for rule in rules_of(request.keep):
        is_able = any(rule.precision in able[name] for name in filter(rule.covers, able))
        if rule.precision in QUANTIZATIONS and rule.precision != request.quantize and not is_able:
            groups = f" whose inputs number a multiple of {_GROUP}" * (rule.precision == "8da4w")
            raise UsageError(f"--keep {rule} matches no linear layer or embedding{groups}", "Leave it out.")
    if (
        request.quantize != "none"
        and not by_graph
        and not any(isinstance(modules[name], torch.nn.Linear) for name in chosen)
    ):
        if request.keep:
            raise UsageError("--keep leaves no linear layer to quantize", "Export it in fp32.")
        raise UsageError(
            f"{request.quantize} needs a linear layer with a multiple of 32 inputs, and there is none",
            "Export it with --precision int8, or in fp32.",
        )
    return chosen


def quantize_layer(layer: Any, precision: str) -> None:
    """As ExecuTorch's own exporter of language models does. The layer gets a new `weight`."""
    from torchao import quantization

    dtype = torch.int8 if precision == "int8" else torch.int4
    granularity = quantization.PerAxis(0) if precision == "int8" else quantization.PerGroup(_GROUP)
    options = {"weight_dtype": dtype, "intx_choose_qparams_algorithm": "hqq_scale_only"}
    if isinstance(layer, torch.nn.Embedding):
        layer.padding_idx = None  # it matters only in training, and hides the layer from ExecuTorch
        config = quantization.IntxWeightOnlyConfig(granularity=granularity, **options)
    else:
        config = quantization.Int8DynamicActivationIntxWeightConfig(weight_granularity=granularity, **options)
    quantization.quantize_(layer, config, filter_fn=lambda one, _: one is layer)


def quantize_layers(example: Example, request: ExportRequest) -> bool:
    """Changes the module in place, and says whether it quantized any."""
    modules, chosen = modules_by_name(example.module, request), layer_precisions(example, request)
    for layer, precision in {modules[name]: precision for name, precision in chosen.items()}.items():
        quantize_layer(layer, precision)
    return bool(chosen)


def quantize_graph(
    program: Any, example: Example, request: ExportRequest, is_transformer: bool, fold: bool = True
) -> tuple[Any, str]:
    """A graph module, and the name of its scheme. Without `fold` it keeps its weights in floats too."""
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    def is_quantized(node: Any) -> bool:
        return kept_precision(request.keep, module_of(node, request)) in (None, "int8")

    module = program.module(check_guards=False)
    quantizer, scheme = backends.exporter_of(request).int8_quantizer(module.graph, is_transformer)
    if request.keep:
        annotate = quantizer.annotate
        quantizer.annotate = lambda model: _unannotated(annotate(model) or model, is_quantized)
    buffers = list(module.buffers())
    observed = prepare_pt2e(module, quantizer)
    calls = (
        example.samples
        if example.samples and scheme.startswith("static")
        else [(example.args, example.kwargs)]
    )
    for args, kwargs in calls:
        with torch.no_grad(), state_restored(buffers):  # the program must start from the model's own state
            observed(*copy.deepcopy(args), **copy.deepcopy(kwargs))
    converted = convert_pt2e(observed, fold_quantize=fold)
    if not any("quantize" in str(node.target) for node in converted.graph.nodes):
        kept = " that --keep leaves" * bool(request.keep)
        raise UsageError(
            f"{request.backend}'s quantizer found nothing{kept} to quantize", "Export it without int8."
        )
    return converted, scheme


def _unannotated(model: Any, is_quantized: Callable[[Any], bool]) -> Any:
    """Takes any backend's marks from the kept nodes, and from those that only go along with them."""
    kept = set()
    for node in model.graph.nodes:
        if (mark := node.meta.get(MARK)) is None or node.op != "call_function":
            continue
        specs = (mark.output_qspec, *mark.input_qspec_map.values())
        shared = (getattr(spec, "edge_or_node", None) for spec in specs)
        is_fused = not mark.input_qspec_map and node.all_input_nodes  # as a ReLU is with its convolution
        if (
            node.all_input_nodes[0] in kept
            if is_fused
            else not is_quantized(node)
            or any((one[1] if isinstance(one, tuple) else one) in kept for one in shared)
        ):
            kept.add(node)
            del node.meta[MARK]
    return model
