"""Fits `--shape` to a method's inputs."""

from pathlib import Path

from device_agents.errors import UsageError
from orchestrator.catalogue.shapes import Shape, parse_shapes, show_shapes
from orchestrator.formats.program import Method, Tensor


def shapes_for(method: Method, text: str, model: Path) -> list[Shape | None]:
    """None for an argument that is no tensor. A lone shape goes to every dynamic input of its rank."""
    values = [method.values[index] for index in method.inputs]
    tensors, asked = [value for value in values if isinstance(value, Tensor)], list(parse_shapes(text))
    takes = (
        ", ".join("up to " * _is_dynamic(one) + show_shapes([one.shape]) for one in tensors) or "no tensor"
    )
    refusal = UsageError(
        f"`{method.name}` of {model} cannot take the shape {text}: it takes {takes}",
        "Export it with dynamic dimensions, or give --shape to a run of hf:NAME or file.py:function.",
    )
    if len(asked) == 1 < len(tensors):
        [lone] = asked
        asked = [lone if _is_dynamic(one) and len(one.shape) == len(lone) else one.shape for one in tensors]
        if lone not in asked:
            raise refusal
    if len(asked) != len(tensors) or not all(map(_fits, asked, tensors)):
        raise refusal
    remaining = iter(asked)
    return [next(remaining) if isinstance(value, Tensor) else None for value in values]


def _is_dynamic(tensor: Tensor) -> bool:
    return tensor.dynamism != "static"


def _fits(shape: Shape, tensor: Tensor) -> bool:
    within = len(shape) == len(tensor.shape) and all(map(int.__le__, shape, tensor.shape))
    return shape == tensor.shape or (_is_dynamic(tensor) and within)
