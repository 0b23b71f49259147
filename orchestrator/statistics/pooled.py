"""Figures that are pooled over samples, with intervals over those. Importing this module imports NumPy."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from orchestrator.catalogue.samples import MOST_DECIBELS, decibels
from orchestrator.statistics.intervals import Interval, student_quantile

_DECIBELS = 10 / math.log(10)
_MOST_FREEDOM = 1000  # beyond this, Student's distribution is the normal one
_LARGEST_LOG = 700.0

Array = np.ndarray[Any, Any]
Scale = Literal["share", "cosine", "mean", "perplexity", "noise"]


@dataclass(frozen=True)
class Pooled:
    """The sum of `parts` over the sum of `wholes`, which each have an entry for every sample."""

    parts: Array
    wholes: Array
    scale: Scale

    @property
    def ratio(self) -> float:
        part, whole = float(self.parts.sum()), float(self.wholes.sum())
        return part / whole if whole else math.inf if part else 0.0

    @property
    def value(self) -> float:
        return self._figure(self.ratio)

    def of_sample(self, index: int) -> float | None:
        alone = Pooled(self.parts[index : index + 1], self.wholes[index : index + 1], self.scale)
        return alone.value if alone.wholes[0] or self.scale == "noise" else None

    def interval(self, alpha: float = 0.05) -> Interval | None:
        count, ratio = int(np.count_nonzero(self.wholes)), self.ratio
        if self.scale == "share":
            return _wilson(ratio, self._effective_count(count), alpha)
        if count < 2:
            return None
        margin = _margin(self._pulls(), alpha)
        if self.scale in ("noise", "mean"):  # skewed, and never below 0
            factor = math.exp(min(margin / ratio, _LARGEST_LOG)) if ratio else 1.0
            ends = ratio / factor, ratio * factor
        else:
            ends = ratio - margin, ratio + margin
        low, high = sorted(map(self._figure, ends))
        return low, high

    def change_to(self, new: "Pooled", alpha: float) -> Interval | None:
        """Of `new`'s value less this one's. Both are of the same samples, so what they share cancels."""
        change, count = new.value - self.value, len(self.parts)
        if count < 2:
            return None
        pulls = new._pulls() * new._slope() - self._pulls() * self._slope()
        if self.scale == "share":
            # As Bonett and Price do: one change each way joins those seen, since none seen proves little.
            unit = count / float(self.wholes.sum())
            pulls = np.append(pulls, (unit, -unit))
        margin = _margin(pulls, alpha)
        return change - margin, change + margin

    def _pulls(self) -> Array:
        """What each sample does to the ratio, to first order."""
        if not self.wholes.any():
            return np.zeros(len(self.parts))
        pulls: Array = (self.parts - self.ratio * self.wholes) / self.wholes.mean()
        return pulls

    def _effective_count(self, count: int) -> float:
        """The elements of one sample tend to be right or wrong together."""
        variance = float(self._pulls().var(ddof=1)) / len(self.parts) if count > 1 else 0.0
        independent = self.ratio * (1 - self.ratio) / variance if variance else 0.0
        return min(max(independent, count), float(self.wholes.sum()))

    def _figure(self, ratio: float) -> float:
        if self.scale == "noise":
            return decibels(ratio)
        if self.scale == "perplexity":
            return math.exp(min(max(ratio, 0.0), _LARGEST_LOG))
        if self.scale == "cosine":
            return min(max(ratio, -1.0), 1.0)
        return round(ratio, 6) if self.scale == "mean" else ratio  # finer is float32's rounding

    def _slope(self) -> float:
        if self.scale == "noise":
            return -_DECIBELS / self.ratio if abs(self.value) < MOST_DECIBELS else 0.0
        return self.value if self.scale == "perplexity" else 1.0


def _margin(pulls: Array, alpha: float) -> float:
    quantile = student_quantile(alpha, min(len(pulls) - 1, _MOST_FREEDOM))
    return quantile * float(pulls.std(ddof=1)) / math.sqrt(len(pulls))


def _wilson(share: float, count: float, alpha: float) -> Interval | None:
    if not count:
        return None
    weight = NormalDist().inv_cdf(1 - alpha / 2) ** 2 / count
    centre, margin = share + weight / 2, math.sqrt(weight * (share * (1 - share) + weight / 4))
    low, high = ((centre + side * margin) / (1 + weight) for side in (-1, 1))
    return min(max(low, 0.0), share), max(min(high, 1.0), share)
