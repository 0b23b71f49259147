"""Summaries of a sample. The standard `statistics` module is too slow to import on a short run."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

_Row = TypeVar("_Row")


def quantile(ordered: Sequence[float], fraction: float) -> float:
    """Interpolates linearly between the values of a sorted sample."""
    position = fraction * (len(ordered) - 1)
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


def median(values: Iterable[float]) -> float:
    return quantile(sorted(values), 0.5)


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def variance_of_mean(values: Sequence[float]) -> float:
    centre = mean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1) / len(values)


def heaviest(rows: Sequence[_Row], weight: Callable[[_Row], float], count: int) -> list[_Row]:
    """The `count` heaviest, in their first order."""
    ranked = sorted(range(len(rows)), key=lambda index: -weight(rows[index]))
    return [rows[index] for index in sorted(ranked[:count])]
