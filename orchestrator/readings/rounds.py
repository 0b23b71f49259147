"""One pair of launches' ratio of times, from the inferences that ran next to each other."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from device_agents.contract import Json
from orchestrator.statistics.summaries import mean, median

USUAL_TURN = 3  # timed inferences
_NEIGHBOURS = 4  # on each side of an inference's own place
_LOST_ITS_CORE = 0.6  # of its time; with half, one of two threads has run undisturbed
_LIKE_LOSS = 0.04
_LIKE_TIMES = math.log(1.25)
_TRIMMED = 0.4  # at each end; on a noisy host, trimming less leaves the pairs further apart


class Paired(NamedTuple):
    ratio: float
    judged: int  # inferences of the base
    left_out: int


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
    for most_lost, tolerance in ((_LOST_ITS_CORE, _LIKE_LOSS if abs(gap) < _LIKE_TIMES else 1), (1, 1)):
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
    return Paired(math.exp(mean(ordered[cut : len(ordered) - cut])), judged, len(before) - judged)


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
