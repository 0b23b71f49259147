"""From a module to the programs that are lowered: captured, rewritten and quantized."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from device_agents.contract import Json
from orchestrator.export import cache
from orchestrator.export.request import ExportRequest
from orchestrator.export.worker import backends, quantizing, rewriting
from orchestrator.export.worker.causes import step
from orchestrator.export.worker.sources import Example


def capture(example: Example, request: ExportRequest, work: Path) -> tuple[dict[str, Any], Json]:
    """The program of each method, and facts for the metadata."""
    scheme, attention, folds = None, example.attention, False
    by_graph = quantizing.is_by_graph(example, request)
    if request.quantize != "none":
        with step(work, "quantizing"):
            scheme = "dynamic" if quantizing.quantize_layers(example, request) else None
    programs, wants_plain_graph = {}, backends.exporter_of(request).wants_plain_graph
    for name, one in example.methods.items():
        with step(work, "torch.export"):
            program = program_of(one)
        is_transformer = backends.is_transformer(program.graph)
        # Other backends have attention of their own, and a causal model has no constants to speak of.
        is_causal = (
            example.is_language_model and not example.partner and not (example.others and one is example)
        )
        if wants_plain_graph and not is_causal:
            with step(work, "folding constants"), torch.no_grad():
                program, is_rewritten = rewriting.with_plain_attention(program)
                attention = "matrix products" if is_rewritten else attention
                # Folding would hide a batch norm from the static quantizer.
                if folds := request.quantize == "none" or (by_graph and is_transformer):
                    program = rewriting.with_constants_folded(program)
        if by_graph:
            with step(work, "quantizing"):
                converted, scheme = quantizing.quantize_graph(program, one, request, is_transformer)
                program = program_of(replace(one, module=converted, program=None, dynamic_shapes=_flat(one)))
        if wants_plain_graph:  # last, since a quantizer would round between the new operators
            rewriting.respell_operators(program)
        if request.lengths:
            rewriting.infer_sizes(program)
        programs[name] = program
    return programs, {
        "quantization": None if scheme is None else request.quantize,
        "quantization_scheme": scheme,
        "keep": list(request.keep),
        "recipe": {"version": cache.RECIPE, "attention": attention, "constants_folded": folds},
    }


def _flat(example: Example) -> Any:
    """A graph takes one by one the inputs that its module took as `*inputs`."""
    return example.dynamic_shapes and example.dynamic_shapes[0]


def program_of(example: Example) -> Any:
    return example.program or torch.export.export(
        example.module, example.args, example.kwargs, dynamic_shapes=example.dynamic_shapes
    )
