"""From launches to an estimate, from an estimate to a verdict, and when to stop sampling."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.catalogue.metrics import SMALLEST_FAMILY
from orchestrator.catalogue.result.comparison import Verdict
from orchestrator.statistics.betting import centre_and_interval
from orchestrator.statistics.intervals import (
    Interval,
    anytime_median_interval,
    median_interval,
    unpaired_ratio_interval,
)
from orchestrator.statistics.summaries import median

CHANGED = ("faster", "slower")
FAMILY_ALPHA = 0.05
_SPARE = 1.5  # with just enough samples, a verdict comes only half of the time


def alpha_each(pair_count: int, family_size: int = SMALLEST_FAMILY) -> float:
    """Bonferroni's share, so that all the intervals of one run hold together 95% of the time."""
    return FAMILY_ALPHA / (family_size * max(1, pair_count))


@dataclass(frozen=True)
class Estimate:
    ratio: float  # new / base
    interval: Interval | None

    def verdict(self, threshold: float) -> Verdict:
        """For a metric of which less is better."""
        if self.interval is None:
            return "inconclusive"
        low, high = self.interval
        if low > 1 and self.ratio > 1 + threshold:
            return "slower"
        if high < 1 and self.ratio < 1 - threshold:
            return "faster"
        return "same" if 1 - threshold <= low and high <= 1 + threshold else "inconclusive"

    def times_as_many(self, threshold: float) -> float | None:
        """About how many times its samples a verdict would take, were the ratio to stay where it is."""
        if self.interval is None:
            return None
        change = abs(self.ratio - 1)
        # Near the threshold the ratio itself has to settle, which no width promises.
        room = change if change > threshold else max(threshold - change, threshold / 4)
        return max(((self.interval[1] - self.interval[0]) / 2 / room) ** 2, 1.0) * _SPARE if room else None

    def is_settled(self, threshold: float) -> bool:
        """A change that is certain, but may yet prove too small to matter, is worth more launches."""
        if self.interval is None or self.verdict(threshold) == "inconclusive":
            return False
        low, high = self.interval
        return low > 1 + threshold / 2 or high < 1 - threshold / 2 or self.verdict(threshold) == "same"


def paired_estimate(
    ratios: Sequence[float], alpha: float, sequential: bool = True, by_sizes: bool = True
) -> Estimate:
    """`sequential` says that the ratios had a say in how many of them were taken."""
    # Before there are enough for the first interval, no look at the ratios can have ended the sampling.
    if sequential and (anytime := _anytime_estimate(ratios, alpha, by_sizes)).interval:
        return anytime
    return Estimate(_middle_ratio(ratios) if by_sizes else median(ratios), median_interval(ratios, alpha))


def _middle_ratio(ratios: Sequence[float]) -> float:
    """A median that turns over with its ratios, so that a time and its rate tell the same change."""
    ordered = sorted(ratios)
    return math.sqrt(ordered[len(ordered) // 2] * ordered[(len(ordered) - 1) // 2])


def _anytime_estimate(ratios: Sequence[float], alpha: float, by_sizes: bool) -> Estimate:
    if not by_sizes:
        return Estimate(median(ratios), anytime_median_interval(ratios, alpha))
    centre, bounds = centre_and_interval([math.log(ratio) for ratio in ratios], alpha)
    return Estimate(math.exp(centre), bounds and (math.exp(bounds[0]), math.exp(bounds[1])))


def is_decided(
    ratios: Mapping[str, Sequence[float]],
    alpha: float,
    threshold: float | Mapping[str, float],
    deciding: Collection[str] = ("latency",),
    by_sizes: bool = True,
) -> bool:
    """The deciding metrics are settled, and no other hints at a change that more launches would confirm."""
    if not all(ratios.get(metric) for metric in deciding):
        return False
    for metric, values in ratios.items():
        own = threshold[metric] if isinstance(threshold, Mapping) else threshold
        if not values or _anytime_estimate(values, alpha, by_sizes).is_settled(own):
            continue
        if (
            metric in deciding
            or paired_estimate(values, FAMILY_ALPHA, sequential=False).verdict(own) in CHANGED
        ):
            return False
    return True


def unpaired_estimate(base: Sequence[float], new: Sequence[float], alpha: float, drift: float) -> Estimate:
    """No sample shows how far the device moved between two runs, so `drift` widens the interval."""
    ratio = median(new) / median(base)
    interval = unpaired_ratio_interval(base, new, alpha)
    return Estimate(ratio, allow_for(interval, drift) if interval else None)


def allow_for(interval: Interval, drift: float) -> Interval:
    return interval[0] / (1 + drift), interval[1] * (1 + drift)
