"""A confidence sequence for the centre of a symmetric distribution, by betting: see docs/method.md."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

from orchestrator.statistics.intervals import Interval
from orchestrator.statistics.summaries import median

_STAKES = (0.15, 0.3, 0.55, 0.95)
_REACH = 1.6  # in median differences between neighbours, which is 1.5 standard deviations
_REMEMBERED = 16  # differences
_FIRST_SIGNS = 3  # values, before there is a spread to go by
_HALVINGS = 26


def centre_and_interval(values: Sequence[float], alpha: float) -> tuple[float, Interval | None]:
    """The interval holds however often one looks and whenever one stops. It needs about ten values."""
    reaches = _reaches(values)

    def leanings(centre: float) -> list[float]:
        """From -1 to 1: how far each value lies above it, up to its reach."""
        return [
            max(-1.0, min(1.0, (value - centre) / reach)) if reach else (value > centre) - (value < centre)
            for value, reach in zip(values, reaches, strict=True)
        ]

    def is_refuted(centre: float, side: int) -> bool:
        """Bets that the values lie on one side have multiplied their money too far for chance."""
        shown = leanings(centre)
        gains = (sum(math.log1p(side * stake * one) for one in shown) for stake in _STAKES)
        return sum(math.exp(min(gain, 100)) for gain in gains) / len(_STAKES) >= 2 / alpha

    margin = max(*reaches, 1e-12)
    least, most = min(values) - margin, max(values) + margin
    centre = _boundary(lambda middle: sum(leanings(middle)) > 0, least, most)
    if not is_refuted(least, 1):
        return centre, None
    low = _boundary(lambda middle: is_refuted(middle, 1), least, centre)
    return centre, (low, _boundary(lambda middle: not is_refuted(middle, -1), centre, most))


def fewest_for_interval(alpha: float) -> int:
    count = 1
    while sum((1 + stake) ** count for stake in _STAKES) / len(_STAKES) < 2 / alpha:
        count += 1
    return count


def _reaches(values: Sequence[float]) -> list[float]:
    """Each comes from the earlier values alone, which is what keeps the bets fair."""
    gaps = [abs(after - before) for before, after in pairwise(values)]
    return [
        _REACH * median(gaps[max(0, index - 1 - _REMEMBERED) : index - 1]) if index >= _FIRST_SIGNS else 0.0
        for index in range(len(values))
    ]


def _boundary(holds: Callable[[float], bool], low: float, high: float) -> float:
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return (low + high) / 2
