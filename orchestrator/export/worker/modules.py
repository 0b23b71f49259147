"""A model's modules, under the names that profiles and `--keep` know them by, and their state."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils import _pytree as pytree

from orchestrator.export.request import ExportRequest


def modules_by_name(model: Any, request: ExportRequest) -> dict[str, Any]:
    return {_shown(path, request): module for path, module in model.named_modules()}


def module_of(node: Any, request: ExportRequest) -> str:
    """The innermost one that made a node of a graph. It is empty for the model itself."""
    stack = list((node.meta.get("nn_module_stack") or {}).values())
    return _shown(stack[-1][0], request) if stack else ""


def _shown(path: str, request: ExportRequest) -> str:
    """Without the wrapper that gives a Hugging Face model a plain call."""
    return path.partition(".")[2] if request.source.kind in ("hub", "hub_folder") else path


def copy_of(module: Any) -> Any:
    """`deepcopy` refuses a tensor that was computed from parameters, such as `weight_norm` keeps."""
    kept = (
        value for part in module.modules() for value in (*vars(part).values(), *part.buffers(recurse=False))
    )
    computed = (value for value in kept if isinstance(value, torch.Tensor) and not value.is_leaf)
    return copy.deepcopy(module, {id(tensor): tensor.detach().clone() for tensor in computed})


@contextmanager
def state_restored(buffers: Iterable[Any]) -> Iterator[None]:
    earlier = [(buffer, buffer.clone()) for buffer in buffers]
    try:
        yield
    finally:
        with torch.no_grad():
            for buffer, value in earlier:
                if not torch.equal(buffer, value):
                    buffer.copy_(value)


def tensors_in(nested: Any) -> list[Any]:
    return [leaf.detach().cpu() for leaf in pytree.tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def as_array(tensor: Any) -> Any:
    """NumPy has no bfloat16, and float32 holds each of its values exactly."""
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
