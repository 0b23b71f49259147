"""Finds where a series moved to a new level and stayed there."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median, median_low
from typing import NamedTuple

SMALLEST_STEP = 0.02
_SIGMAS = 5.0
# The median absolute difference of two normal values, in standard deviations.
_MEDIAN_DIFFERENCE = 0.954


class Step(NamedTuple):
    point: int  # the first one at the new level
    before: float
    after: float


def find_steps(values: Sequence[float]) -> list[Step]:
    """Gives each point its own level, then joins the most alike neighbours until all differ clearly."""
    if len(values) < 3 or min(values) <= 0:
        return []
    logs = [math.log(value) for value in values]
    noise = median_low(abs(b - a) for a, b in pairwise(logs)) / _MEDIAN_DIFFERENCE
    # A short series may well underrate its own noise.
    bar = _SIGMAS * noise * (1 + 6 / len(values))
    sums = [0.0, *accumulate(_without_spikes(logs) if noise else logs)]
    edges = list(range(len(values) + 1))

    def contrast(edge: int) -> float:
        """How far the levels on the two sides of `edges[edge]` are apart, weighted by their lengths."""
        start, middle, end = edges[edge - 1 : edge + 2]
        left, right = middle - start, end - middle
        gap = abs((sums[end] - sums[middle]) / right - (sums[middle] - sums[start]) / left)
        weighted = gap * math.sqrt(left * right / (left + right))
        return weighted if gap >= math.log1p(SMALLEST_STEP) else min(weighted, bar)

    contrasts = [contrast(edge) for edge in range(1, len(values))]
    while contrasts and (weakest := min(contrasts)) <= bar:
        gone = contrasts.index(weakest)
        del contrasts[gone], edges[gone + 1]
        for neighbour in range(max(gone - 1, 0), min(gone + 1, len(contrasts))):
            contrasts[neighbour] = contrast(neighbour + 1)
    levels = [median(values[start:end]) for start, end in pairwise(edges)]
    return [Step(edge, *pair) for edge, pair in zip(edges[1:-1], pairwise(levels), strict=True)]


def _without_spikes(values: Sequence[float]) -> list[float]:
    """A median of three removes a lone outlier and leaves a step where it is."""
    inner = [median(values[index - 1 : index + 2]) for index in range(1, len(values) - 1)]
    return [inner[0], *inner, inner[-1]]
