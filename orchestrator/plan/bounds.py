"""What a model's dynamic dimensions may be, and what they are when nobody chooses."""

from collections.abc import Sequence
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.formats.program import Method, Tensor


def check_dimensions(record: Json, inputs: Sequence[Json | None], model: Path) -> None:
    """A `.pte` runs below its lower bounds too, on the branch that the model takes above them."""
    source, shapes = record.get("source", model), [one["shape"] for one in inputs if one]
    taken: dict[str, tuple[int, str]] = {}
    for name, shape, rules in zip(record["input_names"], shapes, record["input_dimensions"], strict=False):
        for axis, (size, rule) in enumerate(zip(shape, rules, strict=False)):
            if rule is None:
                continue
            step, offset, dimension = rule["step"], rule["offset"], f"dimension {axis} of `{name}`"
            number, rest = divmod(size - offset, step)
            first, where = taken.setdefault(rule["n"], (number, dimension))
            if number < rule["least"]:
                must = f"at least {step * rule['least'] + offset}"
            elif rest:
                must = f"a multiple of {step}" + f" plus {offset % step}" * bool(offset % step)
            elif number != first:
                must = f"{step * first + offset}, to go with {where}"
            else:
                continue
            raise UsageError(
                f"{source} cannot take {show_shapes(shapes)}: {dimension} must be {must}",
                "Give such a size, or export the model with other dynamic dimensions.",
            )


def largest_shapes(method: Method) -> str | None:
    """Those of generated inputs. None where all are fixed."""
    tensors = [value for index in method.inputs if isinstance(value := method.values[index], Tensor)]
    is_dynamic = any(tensor.dynamism != "static" for tensor in tensors)
    return show_shapes(tensor.shape for tensor in tensors) if is_dynamic else None
