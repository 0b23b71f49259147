"""From launches to an estimate, from an estimate to a verdict, and when to stop sampling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.statistics.intervals import (
    Interval,
    anytime_median_interval,
    median_interval,
    unpaired_ratio_interval,
)
from orchestrator.statistics.summaries import median

UNITS = {"latency": "ms", "load": "ms", "peak_memory": "bytes", "instructions": "instructions"}
CHANGED = ("faster", "slower")
FAMILY_ALPHA = 0.05


def alpha_each(pair_count: int) -> float:
    """Bonferroni's share, so that all the intervals of one run hold together 95% of the time."""
    return FAMILY_ALPHA / (len(UNITS) * max(1, pair_count))


@dataclass(frozen=True)
class Estimate:
    ratio: float  # new / base
    interval: Interval | None

    def verdict(self, threshold: float) -> str:
        if self.interval is None:
            return "inconclusive"
        low, high = self.interval
        if low > 1 and self.ratio > 1 + threshold:
            return "slower"
        if high < 1 and self.ratio < 1 - threshold:
            return "faster"
        return "same" if 1 - threshold <= low and high <= 1 + threshold else "inconclusive"

    def is_settled(self, threshold: float) -> bool:
        """A change that is certain, but may yet prove too small to matter, is worth more launches."""
        if self.interval is None or self.verdict(threshold) == "inconclusive":
            return False
        low, high = self.interval
        return low > 1 + threshold / 2 or high < 1 - threshold / 2 or self.verdict(threshold) == "same"


def paired_estimate(ratios: Sequence[float], alpha: float, sequential: bool = True) -> Estimate:
    """`sequential` says that the ratios had a say in how many of them were taken."""
    # Before there are enough for the first interval, no look at the ratios can have ended the sampling.
    anytime = anytime_median_interval(ratios, alpha) if sequential else None
    return Estimate(median(ratios), anytime or median_interval(ratios, alpha))


def is_decided(ratios: Mapping[str, Sequence[float]], alpha: float, threshold: float) -> bool:
    """Latency is settled, and no other metric hints at a change that more launches would confirm."""
    estimates = {
        metric: Estimate(median(values), anytime_median_interval(values, alpha))
        for metric, values in ratios.items()
        if values
    }
    if "latency" not in estimates or not estimates.pop("latency").is_settled(threshold):
        return False
    for metric, estimate in estimates.items():
        hint = paired_estimate(ratios[metric], FAMILY_ALPHA, sequential=False)
        if hint.verdict(threshold) in CHANGED and not estimate.is_settled(threshold):
            return False
    return True


def unpaired_estimate(base: Sequence[float], new: Sequence[float], alpha: float, drift: float) -> Estimate:
    """No sample shows how far the device moved between two runs, so `drift` widens the interval."""
    ratio = median(new) / median(base)
    interval = unpaired_ratio_interval(base, new, alpha)
    return Estimate(ratio, allow_for(interval, drift) if interval else None)


def allow_for(interval: Interval, drift: float) -> Interval:
    return interval[0] / (1 + drift), interval[1] * (1 + drift)
