"""Quantization: of the captured graph for int8, and of the module's layers for 8da4w and language models."""

import copy
from typing import Any

import torch

from device_agents.errors import UsageError
from orchestrator.export.worker import backends
from orchestrator.export.worker.sources import Example

_LINEAR_SCHEMES = {"int8": "8da8w", "8da4w": "8da4w"}


def quantize_layers(example: Example, quantization: str) -> str:
    """Changes the module in place, and returns the name of the scheme."""
    from executorch.extension.llm.export.quantize import quantize_model_

    for layer in example.module.modules():
        if isinstance(layer, torch.nn.Embedding):
            layer.padding_idx = None  # it matters only in training, and hides the layer from ExecuTorch
    quantize_model_(
        example.module, _LINEAR_SCHEMES[quantization], qembedding_config="8w", skip_incompatible_shapes=True
    )
    linears = (layer for layer in example.module.modules() if isinstance(layer, torch.nn.Linear))
    if all(type(layer.weight) is torch.nn.Parameter for layer in linears):
        raise UsageError(
            f"{quantization} needs a linear layer whose inputs number a multiple of 32, and there is none",
            "Export it with --quantize int8, or without.",
        )
    return "dynamic"


def quantize_graph(program: Any, example: Example, backend: str, is_transformer: bool) -> tuple[Any, str]:
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    module = program.module()
    quantizer, scheme = backends.int8_quantizer(backend, module.graph, is_transformer)
    buffers = list(module.buffers())
    observed = prepare_pt2e(module, quantizer)
    initial = [buffer.clone() for buffer in buffers]
    with torch.no_grad():
        for args, kwargs in example.samples or [(example.args, example.kwargs)]:
            observed(*copy.deepcopy(args), **copy.deepcopy(kwargs))
            for buffer, value in zip(buffers, initial, strict=True):
                buffer.copy_(value)  # calibration must not advance the state that the program starts from
    converted = convert_pt2e(observed)
    if not any("quantize" in str(node.target) for node in converted.graph.nodes):
        raise UsageError(f"{backend}'s quantizer found nothing to quantize", "Export it without int8.")
    return torch.export.export(converted, example.args, example.kwargs), scheme
