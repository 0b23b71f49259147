"""Two sides that were given inputs of different shapes did different work."""

from orchestrator.analysis.verdicts.entry import warning
from orchestrator.catalogue.result import Alert, Result

UNLIKE_SHAPES = "unlike_shapes"


def unlike_shapes(base: Result, new: Result) -> list[Alert]:
    """Nothing where a side's inputs are unknown."""
    before, after = _shapes(base), _shapes(new)
    if not (before and after) or before == after:
        return []
    if len(before) == len(after):
        changes = ", ".join(
            f"{one} -> {other}" for one, other in zip(before, after, strict=True) if one != other
        )
    else:
        changes = f"{' '.join(before)} -> {' '.join(after)}"
    remedy = "If that is not the change under test, export both for one size, or give both the same --inputs."
    return [warning(UNLIKE_SHAPES, f"The sides' inputs have unlike shapes: {changes}", remedy)]


def _shapes(result: Result) -> list[str]:
    shapes = (value["shape"] for value in result.get("inputs", ()))
    return [f"[{','.join(map(str, shape))}]" for shape in shapes if shape is not None]
