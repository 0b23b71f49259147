"""Whether an output varies as its reference does. An offset that both share can hide that it does not."""

import numpy as np

from orchestrator.formats.arrays import Array
from orchestrator.formats.token_distributions import log_softmax

# Of the reference's variation. The best constant leaves all of it as error, and a shuffle twice that.
_MOST_UNEXPLAINED = 0.7
_FEWEST = 8  # in fewer elements, honest noise may be as large as their differences
_SORTED_GAIN = 4.0


def unlikeness(actual: Array, expected: Array, resolution: float) -> str | None:
    """Both are finite. A variation under `resolution`, as a share of the largest magnitude, is rounding."""
    peak = max(float(np.abs(one).max(initial=0)) for one in (actual, expected))
    if not peak:
        return None
    actual, expected = actual / peak, expected / peak
    rounding = (resolution * float(np.abs(expected).max())) ** 2
    for axis in (None, *(axis for axis, size in enumerate(expected.shape) if size > 1)):
        variation = float(expected.var(axis).mean())
        if variation <= rounding:
            continue
        error = float((actual - expected).var(axis).mean())
        if error < _MOST_UNEXPLAINED * variation:
            continue
        length = expected.size if axis is None else expected.shape[axis]
        where = "" if axis is None else f" along axis {axis}"
        if not np.ptp(actual, axis).any():
            return f"is constant{where}, and the reference is not"
        if _is_reordered(actual, expected, axis, error):
            return f"has the reference's values in another order{where}"
        if length >= _FEWEST and axis in (None, expected.ndim - 1):
            return f"does not vary{where} as the reference does"
    return None


def _is_reordered(actual: Array, expected: Array, axis: int | None, error: float) -> bool:
    """Sorting brings any two long runs of like numbers close, so those must match far better."""
    length = expected.size if axis is None else expected.shape[axis]
    left = float(np.square(np.sort(actual, axis) - np.sort(expected, axis)).mean())
    return left * _SORTED_GAIN * length < error


def divergence(actual: Array, expected: Array) -> float:
    """The mean KL divergence of logits from the reference's, in nats. Minus infinity rules a class out."""
    own, other = log_softmax(actual), log_softmax(expected)
    with np.errstate(invalid="ignore"):
        terms = np.where(np.isfinite(other), np.exp(other) * (other - own), 0.0)
    return max(float(terms.sum(axis=-1).mean()), 0.0)
