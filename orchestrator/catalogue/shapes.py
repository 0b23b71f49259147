"""The shapes of a model's inputs, as people write them: `1x3x224x224`, or `1x128+1x64` for two inputs."""

import re
from collections.abc import Iterable, Sequence

from device_agents.errors import UsageError

Shape = tuple[int, ...]
_SHAPE = re.compile(r"[0-9]{1,9}(x[0-9]{1,9})*")


def parse_shapes(text: str) -> tuple[Shape, ...]:
    parts = re.sub(r"[*\N{MULTIPLICATION SIGN}]", "x", text.casefold().replace(" ", "")).split("+")
    shapes = tuple(tuple(map(int, part.split("x"))) for part in parts if _SHAPE.fullmatch(part))
    if len(shapes) < len(parts) or not all(map(all, shapes)):
        raise UsageError(
            f"{text!r} is not a shape", "Write sizes above 0, like 1x3x224x224, or 1x128+1x64 for two inputs."
        )
    return shapes


def show_shapes(shapes: Iterable[Sequence[int]]) -> str:
    return "+".join("x".join(map(str, shape)) or "scalar" for shape in shapes)
