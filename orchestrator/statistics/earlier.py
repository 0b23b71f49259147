"""The estimates of stored runs whose release looked after every second pair. Nothing new uses them."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise

from orchestrator.statistics.intervals import Interval, chance_of_heads, median_interval
from orchestrator.statistics.rules import Estimate
from orchestrator.statistics.summaries import median

BY_SIZES = "judged_by_sizes"  # in the note of a pairing, unless the ratios' signs alone were judged

_STAKES = (0.15, 0.3, 0.55, 0.95)
_REACH = 1.6  # in median differences between neighbours, which is 1.5 standard deviations
_REMEMBERED = 16  # differences
_FIRST_SIGNS = 3  # values, before there is a spread to go by
_HALVINGS = 26


def earlier_estimate(
    ratios: Sequence[float], alpha: float, sequential: bool, by_sizes: bool = True
) -> Estimate:
    """`sequential` says that the ratios had a say in how many of them were taken."""
    ordered, count = sorted(ratios), len(ratios)
    if sequential and by_sizes:
        centre, bounds = _by_betting([math.log(ratio) for ratio in ratios], alpha)
        if bounds:
            return Estimate(math.exp(centre), (math.exp(bounds[0]), math.exp(bounds[1])))
    elif sequential and (rank := _robbins_rank(count, alpha)):
        return Estimate(median(ratios), (ordered[rank - 1], ordered[-rank]))
    middle = math.sqrt(ordered[count // 2] * ordered[(count - 1) // 2]) if by_sizes else median(ratios)
    return Estimate(middle, median_interval(ratios, alpha))


def _robbins_rank(count: int, alpha: float) -> int:
    """Of the ends of Robbins's confidence sequence for a median."""
    return bisect_left(
        range(count // 2), True, key=lambda heads: (count + 1) * chance_of_heads(heads, count) > alpha
    )


def _by_betting(values: Sequence[float], alpha: float) -> tuple[float, Interval | None]:
    """A confidence sequence for the centre of a symmetric distribution. It needs about ten values."""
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
