"""From launches to an estimate, from an estimate to a verdict, and when to stop sampling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from orchestrator.catalogue.metrics import SMALLEST_FAMILY
from orchestrator.catalogue.result.comparison import Verdict
from orchestrator.statistics.intervals import Interval, trimmed_mean, unpaired_ratio_interval
from orchestrator.statistics.summaries import median

CHANGED = ("faster", "slower")
FAMILY_ALPHA = 0.05
# Of one pair of cases in `ab`: for the metrics that the user decides on, and for those that are only watched.
_DECIDING_ALPHA, _WATCHED_ALPHA = 0.01, 0.005
_WIDEST_LOG = 100.0  # an interval says nothing long before this, and must stay finite
_SPARE = 1.5  # with just enough samples, a verdict comes only half of the time


def alpha_each(pair_count: int, family_size: int = SMALLEST_FAMILY) -> float:
    """Bonferroni's share, so that all the intervals of one run hold together 95% of the time."""
    return FAMILY_ALPHA / (family_size * max(1, pair_count))


def split_alpha(pair_count: int, deciding: int, watched: int) -> tuple[float, float]:
    """For each of so many metrics of the two kinds. Many pairs of cases share the run's 5%."""
    scale = min(1.0, FAMILY_ALPHA / (_DECIDING_ALPHA + _WATCHED_ALPHA) / max(1, pair_count))
    return scale * _DECIDING_ALPHA / max(1, deciding), scale * _WATCHED_ALPHA / max(1, watched)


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


def paired_estimate(ratios: Sequence[float], alpha: float) -> Estimate:
    """For one look. It works on logarithms, so that a time and its rate tell the same change."""
    centre, bounds = trimmed_mean([math.log(ratio) for ratio in ratios], alpha)
    if bounds is None:
        return Estimate(math.exp(centre), None)
    low, high = max(bounds[0], -_WIDEST_LOG), min(bounds[1], _WIDEST_LOG)
    return Estimate(math.exp(centre), (math.exp(low), math.exp(high)))


# One that objects can only take a verdict back, and is waited for while it hints at a change for the worse.
Role = Literal["deciding", "watched", "objecting"]


class Question(NamedTuple):
    """One series of ratios that sampling waits for."""

    ratios: Sequence[float]
    alpha: float  # of all its looks together
    threshold: float
    role: Role = "deciding"
    worse: Verdict = "slower"  # the other way round for a rate


def is_decided(questions: Sequence[Question], share: float) -> bool:
    """Whether, at a look with this share of the error, more pairs would not change the answer."""
    deciding = [one for one in questions if one.role == "deciding"]
    if not all(one.ratios and _at_look(one, share).is_settled(one.threshold) for one in deciding):
        return False
    if any(_at_look(one, share).verdict(one.threshold) == one.worse for one in deciding):
        return True  # a regression, whatever the others show
    for one in questions:
        if not one.ratios or _at_look(one, share).is_settled(one.threshold):
            continue
        hint = paired_estimate(one.ratios, FAMILY_ALPHA).verdict(one.threshold)
        if one.role == "watched" or hint == one.worse:
            return False
    return True


def _at_look(question: Question, share: float) -> Estimate:
    return paired_estimate(question.ratios, question.alpha * share)


def unpaired_estimate(
    base: Sequence[float], new: Sequence[float], alpha: float, drift: float, like_noise: bool = False
) -> Estimate:
    """No sample shows how far the device moved between two runs, so `drift` widens the interval."""
    ratio = median(new) / median(base)
    interval = unpaired_ratio_interval(base, new, alpha, like_noise)
    return Estimate(ratio, allow_for(interval, drift) if interval else None)


def allow_for(interval: Interval, drift: float) -> Interval:
    return interval[0] / (1 + drift), interval[1] * (1 + drift)
