"""One pair of launches' ratio of times, from the inferences that ran next to each other."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from device_agents.contract import Json
from orchestrator.statistics.summaries import mean, median, quantile

USUAL_TURN = 3  # timed inferences
_NEIGHBOURS = 4  # on each side of an inference's own place
_LOST_ITS_CORE = 0.6  # of its time; with half, one of two threads has run undisturbed
_LIKE_LOSS = 0.04
_LIKE_TIMES = math.log(1.25)
_QUICK = 0.1  # the share of inferences that even a busy device leaves alone
_TRIMMED = 0.4  # at each end; on a noisy host, trimming less leaves the pairs further apart


class Paired(NamedTuple):
    ratio: float
    judged: int  # inferences of the base
    left_out: int
    far_apart: bool = False  # so that the sides lose their time in unlike ways


class _Sample(NamedTuple):
    log_time: float  # without what other processes took
    loss: float  # the share that they took


def pair_ratio(base: Json, new: Json) -> Paired | None:
    """Takes the runner's two results. None where the clock did not advance."""
    if base.get("lost_ns") is None or new.get("lost_ns") is None:
        return _by_fastest(base, new)
    before, after = list(_samples(base)), list(_samples(new))
    if not (before and after):
        return None
    # The allowance for lost time is exact on one thread alone. Among like losses, its error cancels. Sides
    # that differ much lose their time in unlike ways, and only a fair sample of each compares them.
    gap = median(one.log_time for one in after) - median(one.log_time for one in before)
    far_apart = abs(gap) >= _LIKE_TIMES
    for most_lost, tolerance in ((_LOST_ITS_CORE, 1 if far_apart else _LIKE_LOSS), (1, 1)):
        groups = [
            [
                other.log_time - one.log_time
                for other in after[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS + 1]
                if max(one.loss, other.loss) <= most_lost and abs(one.loss - other.loss) <= tolerance
            ]
            for place, one in enumerate(before)
        ]
        if (judged := sum(map(bool, groups))) >= min(USUAL_TURN, len(before)):
            break
    ordered = sorted(difference for group in groups for difference in group)
    cut = int(len(ordered) * _TRIMMED)
    return Paired(math.exp(mean(ordered[cut : len(ordered) - cut])), judged, len(before) - judged, far_apart)


def ratio_as_seen(base: Json, new: Json) -> float | None:
    """The same ratio with no time taken off, and no inference left out."""
    paired = pair_ratio(*({**one, "lost_ns": [0] * len(one["lost_ns"])} for one in (base, new)))
    return paired.ratio if paired else None


def slowdown(result: Json) -> float:
    """A launch's mean time over that of its quick inferences. Other work on the device raises it."""
    quick = quantile(sorted(result["latency_ns"]), _QUICK)
    return mean(result["latency_ns"]) / quick if quick else 1.0


def _samples(result: Json) -> Iterator[_Sample]:
    """Very short inferences are watched in groups, and each group is one sample."""
    turns = _cut(result["latency_ns"], result["turn_inferences"])
    groups = (group for turn in turns for group in _cut(turn, result["watched_inferences"]))
    for group, lost in zip(groups, result["lost_ns"], strict=True):
        if (own := sum(group) - lost) > 0:
            yield _Sample(math.log(own / len(group)), lost / sum(group))


def _by_fastest(base: Json, new: Json) -> Paired | None:
    """Where the system does not tell what was lost. Interference only ever adds time.

    A launch that ran alone is cut into turns of the usual length.
    """
    turns = (_cut(one["latency_ns"], one.get("turn_inferences", USUAL_TURN)) for one in (base, new))
    rounds = [(min(before), min(after)) for before, after in zip(*turns, strict=True)]
    ratios = [after / before for before, after in rounds if before and after]
    return Paired(median(ratios), len(base["latency_ns"]), 0) if ratios else None


def _cut(samples: Sequence[float], size: int) -> list[Sequence[float]]:
    return [samples[start : start + size] for start in range(0, len(samples), size)]
