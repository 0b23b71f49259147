"""Confidence intervals. Each takes one value a launch, and misses with probability at most `alpha`."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

from orchestrator.statistics.summaries import mean, median, variance_of_mean

Interval = tuple[float, float]

_TRIMMED = 0.2  # at each end


def median_interval(values: Sequence[float], alpha: float = 0.05) -> Interval | None:
    """For the median of a number of launches that was fixed beforehand."""
    ordered, count = sorted(values), len(values)
    rank = bisect_left(range(count // 2), True, key=lambda heads: 2 * _tail(heads, count) > alpha)
    if rank:
        return ordered[rank - 1], ordered[-rank]
    # Too few for order statistics, so assume that launches vary log-normally.
    if count < 2 or ordered[0] <= 0:
        return None
    logs = [math.log(value) for value in values]
    margin = student_quantile(alpha, count - 1) * math.sqrt(variance_of_mean(logs))
    return _around(mean(logs), margin, median(values))


def trimmed_mean(values: Sequence[float], alpha: float) -> tuple[float, Interval | None]:
    """With Tukey and McLaughlin's interval. Under five values it is the mean, with Student's."""
    ordered, count = sorted(values), len(values)
    cut = int(count * _TRIMMED)
    kept = ordered[cut : count - cut]
    centre = mean(kept)
    if count < 2:
        return centre, None
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    variance = variance_of_mean(winsorized) * count * (count - 1) / (len(kept) * (len(kept) - 1))
    margin = student_quantile(alpha, len(kept) - 1) * math.sqrt(variance)
    return centre, (centre - margin, centre + margin)


def chance_of_heads(heads: int, tosses: int) -> float:
    """Of exactly this many heads. Exact integers would take time quadratic in the tosses."""
    ways = math.lgamma(tosses + 1) - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1)
    return math.exp(ways - tosses * math.log(2))


def _tail(heads: int, tosses: int) -> float:
    """The chance of at most this many heads, which must be under half of the tosses."""
    term = total = chance_of_heads(heads, tosses)
    while heads and term > total * 1e-17:
        term *= heads / (tosses - heads + 1)
        total, heads = total + term, heads - 1
    return total


def mean_interval(values: Sequence[float], alpha: float) -> Interval:
    """Student's, for two values or more."""
    margin = student_quantile(alpha, len(values) - 1) * math.sqrt(variance_of_mean(values))
    return mean(values) - margin, mean(values) + margin


def unpaired_ratio_interval(
    base: Sequence[float], new: Sequence[float], alpha: float, like_noise: bool = False
) -> Interval | None:
    """For new / base, from independent positive samples: Welch's interval on their logarithms.

    With `like_noise` and equal counts it is Student's, which is far narrower for a few launches.
    """
    if min(len(base), len(new)) < 2:
        return None
    base_logs, new_logs = [math.log(value) for value in base], [math.log(value) for value in new]
    base_variance, new_variance = variance_of_mean(base_logs), variance_of_mean(new_logs)
    variance, margin = base_variance + new_variance, 0.0
    if variance > 0:
        shares = (base_variance / variance) ** 2 / (len(base) - 1)
        shares += (new_variance / variance) ** 2 / (len(new) - 1)
        freedom = 2 * len(base) - 2 if like_noise and len(base) == len(new) else int(1 / shares + 1e-9)
        margin = student_quantile(alpha, max(1, freedom)) * math.sqrt(variance)
    return _around(mean(new_logs) - mean(base_logs), margin, median(new) / median(base))


def _around(log_centre: float, log_margin: float, estimate: float) -> Interval:
    """Leaves the logarithms, and stretches to hold the reported estimate, which is a median."""
    log_margin = min(log_margin, 100.0)  # says nothing long before this, and must stay finite
    return min(math.exp(log_centre - log_margin), estimate), max(math.exp(log_centre + log_margin), estimate)


@lru_cache(maxsize=1024)
def student_quantile(alpha: float, freedom: int) -> float:
    """The value that |T| exceeds with probability `alpha`."""
    low, high = 0.0, math.pi / 2
    for _ in range(48):
        angle = (low + high) / 2
        if _student_within(angle, freedom) < 1 - alpha:
            low = angle
        else:
            high = angle
    return math.sqrt(freedom) * math.tan(high)


def _student_within(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) tan(angle)), by the finite series for whole degrees of freedom."""
    odd = freedom % 2
    term, series = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * series) * 2 / math.pi if odd else math.sin(angle) * series
