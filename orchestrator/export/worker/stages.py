"""Load, run eagerly, capture, quantize, lower and save."""

import copy
import json
import random
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import InputKind, TensorArgument
from torch.utils import _pytree as pytree

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.backends import BY_NAME
from orchestrator.export import cache, hub
from orchestrator.export.request import ExportRequest
from orchestrator.export.side_by_side import Room, memory_for
from orchestrator.export.sidecars import DECODER_LOGITS, MODEL, Sidecars
from orchestrator.export.worker import backends, own_lowering, sources
from orchestrator.export.worker.calibration import calibrated
from orchestrator.export.worker.capturing import capture
from orchestrator.export.worker.causes import step
from orchestrator.export.worker.dimensions import input_dimensions
from orchestrator.export.worker.lowering import lower
from orchestrator.export.worker.modules import as_array, copy_of, tensors_in
from orchestrator.export.worker.reads import Reads
from orchestrator.export.worker.sources import Example
from orchestrator.export.worker.watching import watching

Load = Callable[[], Example]


def export_into(work: Path, request: ExportRequest, etrecord: bool, room: Room | None = None) -> Json:
    """Writes the model and its sidecars, and returns what they depend on."""
    sidecars, reads = Sidecars(work / MODEL), _reads(request, work)
    example = _loaded(request, work, reads)
    with ExitStack() as held:
        if room:
            with step(work, "waiting for memory"):
                weights = sum(parameter.nbytes for parameter in example.module.parameters())
                held.enter_context(memory_for(weights, room))
        _write(in_its_dtype(example, request), request, sidecars, etrecord)
    return reads.record()


def derive_into(
    work: Path, request: ExportRequest, run: Callable[[Path, ExportRequest, Load, Path], None], path: Path
) -> Json:
    """Runs a task, which reads `path` and may load the model. Returns what its files depend on."""
    reads = _reads(request, work)
    run(work, request, lambda: _loaded(request, work, reads), path)
    revision = hub.downloaded_commit(request.source) if request.source.kind == "hub" else None
    Sidecars(work / MODEL).metadata.write_text(json.dumps({"revision": revision}))
    return reads.record()


def _reads(request: ExportRequest, work: Path) -> Reads:
    reads = Reads(request.source, work)
    if request.source.kind == "hub_folder":
        reads.note_checkpoint(request.source.path)
    return reads


def _loaded(request: ExportRequest, work: Path, reads: Reads) -> Example:
    """With eager PyTorch's outputs."""
    # A module's `forward` may look around too.
    with watching(reads) if request.source.function else nullcontext():
        with step(work, "loading the model"):
            example = _load(request)
        if request.context_length is not None and not example.is_language_model:
            raise UsageError("it is not a language model from Hugging Face", "Leave --context-length out.")
        if example.outputs is not None:
            return example
        with step(work, "reading the samples") if request.calibration else nullcontext():
            example = calibrated(example, request)
        # On copies, since a model may change its state or its inputs.
        with step(work, "running the model in eager PyTorch"), torch.no_grad():
            args, kwargs = copy.deepcopy((example.args, example.kwargs))
            return replace(example, outputs=copy_of(example.module)(*args, **kwargs))


def _load(request: ExportRequest) -> Example:
    source = request.source
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    if source.kind == "pt2":
        return sources.from_pt2(source)
    if source.kind in ("hub", "hub_folder"):
        from orchestrator.export.worker.hugging_face import from_hugging_face

        return from_hugging_face(request)
    return sources.from_function(source, request.shape)


def _write(example: Example, request: ExportRequest, sidecars: Sidecars, etrecord: bool) -> None:
    work = sidecars.model.parent
    _save_tensors(sidecars.inputs, (example.args, example.kwargs))
    logits = example.decoder_logits
    if logits is None and example.partner:
        logits = example.partner[1].outputs
    _save_tensors(sidecars.outputs, example.outputs, **({} if logits is None else {DECODER_LOGITS: logits}))
    further = _save_further(sidecars, example)
    if example.tokenizer is not None:
        sidecars.tokenizer.write_text(example.tokenizer, encoding="utf-8")
    if example.lowered:
        programs = own_lowering.programs_of(example.lowered.manager)
        with step(work, "saving the function's own program"):
            made = own_lowering.write(example.lowered, request, sidecars, etrecord)
    else:
        programs, made = capture(example, request, work)
    first = next(iter(programs.values()))
    inputs = {
        "input_names": _input_names(first, example),
        "input_shapes": [list(tensor.shape) for tensor in tensors_in((example.args, example.kwargs))],
        "input_dimensions": None if example.is_language_model else input_dimensions(first),
    }
    if not example.lowered:
        # Lowering traces the program again, and with gradients it refuses to write a cache in place.
        with step(work, f"lowering to {request.backend}"), torch.no_grad():
            made |= lower(programs, example, request, sidecars, etrecord)
    metadata = {
        "format": 1,
        "source": str(request.source),
        "sha256": HostFile.of(sidecars.model).sha256,
        "backend": request.backend,
        "dtype": request.dtype,
        **inputs,
        **({"examples": further} if further else {}),
        "versions": {**cache.library_versions(), **BY_NAME[request.backend].tool_versions()},
        **({"soc": request.soc} if request.soc else {}),
        **example.facts,
        **made,
    }
    sidecars.metadata.write_text(json.dumps(metadata, indent=1) + "\n")


def in_its_dtype(example: Example, request: ExportRequest) -> Example:
    def halved(tensor: Any) -> Any:
        return tensor.half() if tensor.is_floating_point() else tensor

    if request.dtype != "fp16" or example.lowered or backends.exporter_of(request).converts_to_fp16:
        return example
    args, kwargs = pytree.tree_map_only(torch.Tensor, halved, (example.args, example.kwargs))
    others = {name: in_its_dtype(one, request) for name, one in example.others.items()}
    return replace(
        example, module=example.module.half(), args=args, kwargs=kwargs, program=None, others=others
    )


def _save_tensors(path: Path, nested: Any, **named: Any) -> None:
    np.savez(path, *map(as_array, tensors_in(nested)), **named)


def _save_further(sidecars: Sidecars, example: Example) -> list[Json]:
    """Returns what the metadata says of each."""
    arrays = {
        f"{place}.{side}.{index}": as_array(tensor)
        for place, (_, one) in enumerate(example.further)
        for side, tensors in (("input", one.args), ("output", one.outputs))
        for index, tensor in enumerate(tensors_in(tensors))
    }
    if arrays:
        np.savez(sidecars.examples, **arrays)
    return [
        {"method": method, "input_names": one.argument_names, "input_shapes": [[*x.shape] for x in one.args]}
        for method, one in example.further
    ]


def _input_names(program: Any, example: Example) -> list[str]:
    """A tensor inside a list or a dictionary is named as torch.export names it, such as `state_0`."""
    if example.input_names is not None:
        return list(example.input_names)
    inputs = (spec.arg for spec in program.graph_signature.input_specs if spec.kind is InputKind.USER_INPUT)
    return [argument.name for argument in inputs if isinstance(argument, TensorArgument)]
