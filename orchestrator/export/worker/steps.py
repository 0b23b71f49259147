"""Load, run eagerly, capture, quantize, lower and save."""

import copy
import json
import random
import sys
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
from orchestrator.export.sidecars import MODEL, Sidecars
from orchestrator.export.worker import backends, quantizing, sources
from orchestrator.export.worker.causes import is_users_file, step
from orchestrator.export.worker.reads import module_files, noting_reads
from orchestrator.export.worker.refusals import add_refusals, noting_refusals
from orchestrator.export.worker.sources import Example
from orchestrator.formats.etrecord import MethodOrigins, read_etrecord
from orchestrator.formats.origins import encode_origins


def export_into(work: Path, request: ExportRequest) -> Json:
    """Writes the model and its sidecars, and returns the fingerprints of the files that it came from."""
    sidecars, folder = Sidecars(work / MODEL), Path(request.source.folder)
    with step("loading the model"):
        example, paths = _load(request)
    read, modules = cache.fingerprints(paths, folder), set(sys.modules)
    if request.context_length is not None and not example.is_language_model:
        raise UsageError("it is not a causal language model from Hugging Face", "Leave --context-length out.")
    outputs = _run_eagerly(example) if example.outputs is None else example.outputs
    if request.dtype == "fp16" and request.backend not in backends.CONVERT_TO_FP16_THEMSELVES:
        example = _in_half_precision(example)
    _save_tensors(sidecars.inputs, (example.args, example.kwargs))
    _save_tensors(sidecars.outputs, outputs)
    if example.tokenizer is not None:
        sidecars.tokenizer.write_text(example.tokenizer, encoding="utf-8")
    program, scheme = _capture(example, request)
    # Lowering traces the program again, and with gradients it refuses to write a cache in place.
    with step(f"lowering to {request.backend}"), torch.no_grad():
        lowered = _lower(program, example, request, sidecars)
    metadata = {
        "format": 1,
        "source": str(request.source),
        "sha256": HostFile.of(sidecars.model).sha256,
        "backend": request.backend,
        "dtype": request.dtype,
        "quantization": None if scheme is None else request.quantize,
        "quantization_scheme": scheme,
        "input_names": _input_names(program, example),
        "versions": cache.library_versions(),
        **example.facts,
        **lowered,
    }
    sidecars.metadata.write_text(json.dumps(metadata, indent=1) + "\n")
    imported_late = [Path(file) for file in module_files(modules) if is_users_file(file)]
    return cache.fingerprints(imported_late, folder) | read


def _load(request: ExportRequest) -> tuple[Example, set[Path]]:
    source = request.source
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    if source.kind == "pt2":
        return sources.from_pt2(source), set()
    if source.kind in ("hub", "hub_folder"):
        from orchestrator.export.worker.hugging_face import from_hugging_face

        return from_hugging_face(request)
    with noting_reads() as paths:
        example = sources.from_function(source)
    return example, paths


def _run_eagerly(example: Example) -> Any:
    """On copies, since a model may change its state or its inputs."""
    with step("running the model in eager PyTorch"), torch.no_grad():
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


def _save_tensors(path: Path, nested: Any) -> None:
    tensors = [leaf.detach().cpu() for leaf in pytree.tree_leaves(nested) if isinstance(leaf, torch.Tensor)]
    # NumPy has no bfloat16, and float32 holds each of its values exactly.
    np.savez(
        path, *((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy() for tensor in tensors)
    )


def _capture(example: Example, request: ExportRequest) -> tuple[Any, str | None]:
    """The program, and the name of its quantization scheme."""
    scheme = None
    if request.quantize == "8da4w" or (request.quantize == "int8" and example.is_language_model):
        with step("quantizing"):
            scheme = quantizing.quantize_layers(example, request.quantize)
    with step("torch.export"):
        program = example.program or torch.export.export(
            example.module, example.args, example.kwargs, dynamic_shapes=example.dynamic_shapes
        )
    if request.quantize == "int8" and scheme is None:
        with step("quantizing"):
            return quantizing.quantize_graph(program, example, request.backend)
    return program, scheme


def _input_names(program: Any, example: Example) -> list[str]:
    """A tensor inside a list or a dictionary is named as torch.export names it, such as `state_0`."""
    if example.input_names is not None:
        return list(example.input_names)
    inputs = (spec.arg for spec in program.graph_signature.input_specs if spec.kind is InputKind.USER_INPUT)
    return [argument.name for argument in inputs if isinstance(argument, TensorArgument)]


def _name_as_in_the_checkpoint(origins: MethodOrigins) -> None:
    """Without the wrapper that gives a Hugging Face model a plain call."""
    for origin in origins["nodes"].values():
        origin["module"] = origin["module"] and origin["module"].partition(".")[2]


def _lower(program: Any, example: Example, request: ExportRequest, sidecars: Sidecars) -> Json:
    from executorch.devtools.backend_debug import get_delegation_info
    from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
    from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

    if request.quantize != "none":
        import executorch.kernels.quantized  # noqa: F401  (for the quantized operators left undelegated)

    partitioners = backends.partitioners(request.backend, request.dtype)
    # The LLM kernels and torchao's operators are outside the core set that is otherwise checked for.
    extended = example.is_language_model or request.quantize == "8da4w"
    with noting_refusals() as refusals:
        edge = to_edge_transform_and_lower(
            program,
            partitioner=partitioners,
            constant_methods=example.getters,
            compile_config=EdgeCompileConfig(_check_ir_validity=False) if extended else None,
            generate_etrecord=True,
        )
    delegation = get_delegation_info(edge.exported_program().graph_module)
    # Without this pass a model's state would start from whatever the memory holds. A KV cache is written
    # before it is read, and its zeros would only swell the file.
    passes = [] if example.is_language_model else [InitializedMutableBufferPass([""])]
    final = edge.to_executorch(
        ExecutorchBackendConfig(passes=passes, do_quant_fusion_and_const_prop=extended)
    )
    with sidecars.model.open("wb") as stream:
        final.write_to_file(stream)
    final.get_etrecord().save(str(sidecars.etrecord))
    origins = read_etrecord(sidecars.etrecord)
    for method in origins.values():
        add_refusals(method, refusals, partitioners)
        if request.source.kind in ("hub", "hub_folder"):
            _name_as_in_the_checkpoint(method)
    sidecars.origins.write_text(encode_origins(origins, HostFile.of(sidecars.model).sha256))
    # Picking one of a call's results is a node of the graph, but no work.
    operators = [count for name, count in delegation.delegation_by_operator.items() if name != "getitem"]
    delegated = sum(count.delegated for count in operators)
    total = delegated + sum(count.non_delegated for count in operators)
    return {
        "mutated_inputs": len(final.exported_program().graph_signature.user_inputs_to_mutate),
        "operators": total,
        "delegated_operators": delegated,
        "delegated_share": delegated / total if total else None,
        "delegate_calls": delegation.num_delegated_subgraphs,
        "undelegated": {count.op_type: count.non_delegated for count in operators if count.non_delegated},
    }
