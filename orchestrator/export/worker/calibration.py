"""The user's samples: they set int8's ranges, and the first of them is the example input."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from device_agents.errors import UsageError
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.export.request import ExportRequest
from orchestrator.export.worker.sources import Example
from orchestrator.formats.arrays import read_arrays
from orchestrator.formats.binding import bind


def calibrated(example: Example, request: ExportRequest, names: Sequence[str]) -> Example:
    if request.calibration is None:
        return example
    path = Path(request.calibration)
    arrays = read_arrays(path)
    leaves, structure = pytree.tree_flatten((example.args, example.kwargs))
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
    takes = ", ".join(
        f"{str(leaves[place].dtype)[6:]} {show_shapes([leaves[place].shape])}" for place in places
    )
    remedy = f"The model takes {takes}. Give an array of samples for each, or change --shape."
    if len(arrays) != len(places):
        raise UsageError(f"{path} holds {len(arrays)} arrays, not {len(places)}", remedy)
    stacks = []
    for key, place in zip(bind(path, list(arrays), names), places, strict=True):
        stack = _stack(torch.from_numpy(arrays[key].copy()), leaves[place])
        if isinstance(stack, str):
            raise UsageError(f"`{key}` in {path} {stack}", remedy)
        stacks.append(stack)
    if len({len(stack) for stack in stacks}) > 1:
        raise UsageError(f"The arrays of {path} hold different numbers of samples", remedy)
    samples = []
    for tensors in zip(*stacks, strict=True):
        chosen = dict(zip(places, tensors, strict=True))
        samples.append(
            pytree.tree_unflatten([chosen.get(at, leaf) for at, leaf in enumerate(leaves)], structure)
        )
    args, kwargs = samples[0]
    facts = example.facts | {"calibration_samples": len(samples)}
    return replace(example, args=args, kwargs=kwargs, samples=samples, facts=facts)


def _stack(array: Any, like: Any) -> list[Any] | str:
    """Tensors such as `like`, or what is wrong. Samples without a batch's axis are put into batches."""
    if array.is_floating_point() != like.is_floating_point():
        return f"is {str(array.dtype)[6:]}"
    if array.is_floating_point() and not array.isfinite().all():
        return "holds NaN or infinity"
    if array.ndim and array.shape[1:] == like.shape:
        parts = list(array)
    elif array.ndim == like.ndim > 0 and array.shape[1:] == like.shape[1:]:
        parts = [part for part in array.split(len(like)) if len(part) == len(like)]
    else:
        return f"has shape {show_shapes([array.shape])}"
    return [torch.empty_like(like).copy_(part) for part in parts] or "holds too few samples"
