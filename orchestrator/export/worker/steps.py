"""Load, run eagerly, capture, quantize, lower and save."""

import copy
import inspect
import json
import random
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import InputKind, TensorArgument
from torch.utils import _pytree as pytree

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.files import HostFile
from orchestrator.export import cache
from orchestrator.export.request import ExportRequest
from orchestrator.export.sidecars import DECODER_LOGITS, MODEL, Sidecars
from orchestrator.export.worker import backends, quantizing, rewriting, sources
from orchestrator.export.worker.calibration import calibrated
from orchestrator.export.worker.causes import step
from orchestrator.export.worker.lowering import lower
from orchestrator.export.worker.reads import Reads
from orchestrator.export.worker.sources import Example
from orchestrator.export.worker.watching import watching


def export_into(work: Path, request: ExportRequest, etrecord: bool) -> Json:
    """Writes the model and its sidecars, and returns what they depend on."""
    sidecars, reads = Sidecars(work / MODEL), Reads(request.source, work)
    # A module's `forward` may look around too.
    with watching(reads) if request.source.function else nullcontext():
        with step(work, "loading the model"):
            example = _load(request, reads)
        if request.context_length is not None and not example.is_language_model:
            raise UsageError("it is not a language model from Hugging Face", "Leave --context-length out.")
        if (outputs := example.outputs) is None:
            example = calibrated(example, request, _argument_names(example))
            outputs = _run_eagerly(example, work)
    if request.dtype == "fp16" and request.backend not in backends.CONVERT_TO_FP16_THEMSELVES:
        example = _in_half_precision(example)
    _save_tensors(sidecars.inputs, (example.args, example.kwargs))
    _save_tensors(
        sidecars.outputs, outputs, **({DECODER_LOGITS: example.partner[1].outputs} if example.partner else {})
    )
    if example.tokenizer is not None:
        sidecars.tokenizer.write_text(example.tokenizer, encoding="utf-8")
    programs, captured = _capture(example, request, work)
    # Lowering traces the program again, and with gradients it refuses to write a cache in place.
    with step(work, f"lowering to {request.backend}"), torch.no_grad():
        lowered = lower(programs, example, request, sidecars, etrecord)
    metadata = {
        "format": 1,
        "source": str(request.source),
        "sha256": HostFile.of(sidecars.model).sha256,
        "backend": request.backend,
        "dtype": request.dtype,
        **captured,
        "input_names": _input_names(next(iter(programs.values())), example),
        "input_shapes": [list(tensor.shape) for tensor in _tensors((example.args, example.kwargs))],
        "versions": cache.library_versions(),
        **example.facts,
        **lowered,
    }
    sidecars.metadata.write_text(json.dumps(metadata, indent=1) + "\n")
    return reads.record()


def _load(request: ExportRequest, reads: Reads) -> Example:
    source = request.source
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    if source.kind == "pt2":
        return sources.from_pt2(source)
    if source.kind == "hub_folder":
        reads.note_checkpoint(source.path)
    if source.kind in ("hub", "hub_folder"):
        from orchestrator.export.worker.hugging_face import from_hugging_face

        return from_hugging_face(request)
    return sources.from_function(source, request.shape)


def _run_eagerly(example: Example, work: Path) -> Any:
    """On copies, since a model may change its state or its inputs."""
    with step(work, "running the model in eager PyTorch"), torch.no_grad():
        return _copy_of(example.module)(*copy.deepcopy(example.args), **copy.deepcopy(example.kwargs))


def _copy_of(module: Any) -> Any:
    """`deepcopy` refuses a tensor that was computed from parameters, such as `weight_norm` keeps."""
    kept = (
        value for part in module.modules() for value in (*vars(part).values(), *part.buffers(recurse=False))
    )
    computed = (value for value in kept if isinstance(value, torch.Tensor) and not value.is_leaf)
    return copy.deepcopy(module, {id(tensor): tensor.detach().clone() for tensor in computed})


def _in_half_precision(example: Example) -> Example:
    def halved(tensor: Any) -> Any:
        return tensor.half() if tensor.is_floating_point() else tensor

    args, kwargs = pytree.tree_map_only(torch.Tensor, halved, (example.args, example.kwargs))
    return replace(example, module=example.module.half(), args=args, kwargs=kwargs, program=None)


def _tensors(nested: Any) -> list[Any]:
    return [leaf.detach().cpu() for leaf in pytree.tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def _save_tensors(path: Path, nested: Any, **named: Any) -> None:
    # NumPy has no bfloat16, and float32 holds each of its values exactly.
    arrays = ((one.float() if one.dtype == torch.bfloat16 else one).numpy() for one in _tensors(nested))
    np.savez(path, *arrays, **named)


def _capture(example: Example, request: ExportRequest, work: Path) -> tuple[dict[str, Any], Json]:
    """The program of each method, and facts for the metadata."""
    scheme, attention, folds = None, example.attention, False
    if request.quantize == "8da4w" or (request.quantize == "int8" and example.is_language_model):
        with step(work, "quantizing"):
            scheme = quantizing.quantize_layers(example, request.quantize)
    programs = {}
    for name, one in [(example.facts.get("method", "forward"), example), *filter(None, [example.partner])]:
        with step(work, "torch.export"):
            program = one.program or torch.export.export(
                one.module, one.args, one.kwargs, dynamic_shapes=one.dynamic_shapes
            )
        is_transformer = backends.is_transformer(program.graph)
        # Other backends have attention of their own, and a causal model has no constants to speak of.
        if request.backend == "xnnpack" and (example.partner or not example.is_language_model):
            with step(work, "folding constants"), torch.no_grad():
                program, is_rewritten = rewriting.with_plain_attention(program)
                attention = "matrix products" if is_rewritten else attention
                # Folding would undo quantized layers, and hide a batch norm from the static quantizer.
                if folds := request.quantize == "none" or (scheme is None and is_transformer):
                    program = rewriting.with_constants_folded(program)
        if request.quantize == "int8" and not example.is_language_model:
            with step(work, "quantizing"):
                program, scheme = quantizing.quantize_graph(program, one, request.backend, is_transformer)
        programs[name] = program
    recipe = {"version": cache.RECIPE, "attention": attention, "constants_folded": folds}
    quantization = None if scheme is None else request.quantize
    return programs, {"quantization": quantization, "quantization_scheme": scheme, "recipe": recipe}


def _argument_names(example: Example) -> list[str]:
    """As far as they are known before the export."""
    if example.input_names is not None:
        return list(example.input_names)
    positional = zip(inspect.signature(example.module.forward).parameters, example.args, strict=False)
    return [name for name, value in (*positional, *example.kwargs.items()) if isinstance(value, torch.Tensor)]


def _input_names(program: Any, example: Example) -> list[str]:
    """A tensor inside a list or a dictionary is named as torch.export names it, such as `state_0`."""
    if example.input_names is not None:
        return list(example.input_names)
    inputs = (spec.arg for spec in program.graph_signature.input_specs if spec.kind is InputKind.USER_INPUT)
    return [argument.name for argument in inputs if isinstance(argument, TensorArgument)]
