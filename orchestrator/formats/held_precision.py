"""The precision that a `.pte` visibly has."""

from pathlib import Path

from orchestrator.formats.overview import overview

# By the dtype of its weights. The narrowest comes first, since some layers stay wide.
_PRECISIONS = {
    "8da4w": {"qbint4", "qcint4"},
    "int8": {"qint8", "quint8", "qcint8", "int8"},
    "fp16": {"float16"},
    "fp32": {"float32"},
}


def precision_of(model: Path) -> str | None:
    """None where it has no weights, or a backend hides them."""
    held = overview(model)
    named = (name for name, dtypes in _PRECISIONS.items() if dtypes & held["weights"].keys())
    return None if held["other_delegate_bytes"] else next(named, None)
