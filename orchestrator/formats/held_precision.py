"""The precision that a `.pte` shows by its weights."""

from pathlib import Path

from orchestrator.formats.overview import overview

# The narrowest comes first, since some layers stay wide.
_BY_DTYPE = {
    "8da4w": {"qbint4", "qcint4"},
    "int8": {"qint8", "quint8", "qcint8", "int8"},
    "fp16": {"float16"},
    "fp32": {"float32"},
}
_LEAST_SHARE = 0.02  # of the weights' bytes: fewer plain int8 ones may be a mask or a table


def precision_of(path: Path) -> str | None:
    """None where a delegate that cannot be read holds the weights. Raises `UsageError`."""
    held = overview(path)
    weights = held["weights"]
    least = _LEAST_SHARE * sum(weights.values())
    seen = {dtype for dtype, size in weights.items() if dtype != "int8" or size >= least}
    named = next((name for name, dtypes in _BY_DTYPE.items() if dtypes & seen), None)
    return None if held["other_delegate_bytes"] and named not in ("8da4w", "int8") else named
