"""Where one figure moved, judged within each track."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from orchestrator.catalogue.metrics import Metric
from orchestrator.catalogue.thresholds import threshold_of
from orchestrator.catalogue.units import SHARE
from orchestrator.catalogue.warnings import Doubt
from orchestrator.report.history.causes import differing
from orchestrator.report.history.levels import SMALLEST_STEP, Levels, Step, exact_levels, find_levels
from orchestrator.report.history.tracks import Measured, Track, is_exact

# For figures that have no threshold, since they get no verdict.
_SMALLEST_UNJUDGED, _SMALLEST_OF_A_TAIL = 0.1, 0.5
_LEAST_NOISE_OF_A_TAIL = 0.15
_INTERVAL_SIGMAS = 4  # the width of a 95% interval
_LONE_JUMP = 2  # the factor by which one run must move a time that is no headline
_SHARE_OFFSET = 0.02  # lets a share that rests at 0 have a logarithm


class Move(NamedTuple):
    step: Step  # its points count over all tracks
    track: Track
    is_confirmed: bool


def find_moves(
    points: Sequence[Measured], tracks: Sequence[Track], metric: Metric, family: int, leads: bool
) -> list[Move]:
    members: dict[Track, list[int]] = defaultdict(list)
    for index, track in enumerate(tracks):
        members[track].append(index)
    found = []
    for track, indexes in members.items():
        if track.is_judged:
            steps, jump = _levels([points[index] for index in indexes], metric, family)
            if jump and jump.point == len(indexes) - 1 and not (leads or _counts_alone(jump, metric)):
                jump = None
            for step in [*steps, *filter(None, [jump])]:
                placed = step._replace(point=indexes[step.point], last_good=indexes[step.last_good])
                found.append(Move(_narrowed(placed, points, tracks, metric), track, step is not jump))
    return sorted(_distinct(found), key=lambda move: move.step.point)


def _counts_alone(jump: Step, metric: Metric) -> bool:
    """Of the many times in a history, some have an outlier every night."""
    low, high = sorted((jump.before, jump.after))
    return metric.rests_on is not Doubt.TIMES or (metric.steady and high >= _LONE_JUMP * low)


def _levels(points: Sequence[Measured], metric: Metric, family: int) -> Levels:
    values = [result["metrics"][metric.name] for _, result in points]
    smallest = _smallest(metric, min(values))
    if is_exact(metric):
        return exact_levels(values, smallest)
    changes = {index for index, pair in enumerate(pairwise(points), 1) if differing(*pair)}
    offset = _SHARE_OFFSET if metric.unit is SHARE and min(values) == 0 else 0
    shifted = [value + offset for value in values]
    noise = _own_noise(points, metric) if metric.steady else _tail_noise(shifted)
    steps, jump = find_levels(shifted, changes, metric.better == "lower", smallest, family, noise)

    def restored(step: Step) -> Step:
        return step._replace(before=step.before - offset, after=step.after - offset)

    return Levels(list(map(restored, steps)), jump and restored(jump))


def _smallest(metric: Metric, level: float) -> float:
    if metric.judging:
        return threshold_of(None, metric).share_of(abs(level))
    if is_exact(metric):
        return SMALLEST_STEP
    return _SMALLEST_UNJUDGED if metric.steady else _SMALLEST_OF_A_TAIL


def _own_noise(points: Sequence[Measured], metric: Metric) -> float:
    """Runs differ by at least what each one's launches leave open."""
    intervals = ((result.get("intervals") or {}).get(metric.name) for _, result in points)
    widths = [math.log(high) - math.log(low) for low, high in filter(None, intervals) if 0 < low <= high]
    return median(widths) / _INTERVAL_SIGMAS if widths else 0.0


def _tail_noise(values: Sequence[float]) -> float:
    """Wild values are a tail's nature, and no outliers. So all differences count but the largest."""
    gaps = sorted(
        abs(math.log(one) - math.log(other)) for one, other in pairwise(values) if min(one, other) > 0
    )
    return max(fmean(gaps[:-1] or [0]), _LEAST_NOISE_OF_A_TAIL)


def _narrowed(step: Step, points: Sequence[Measured], tracks: Sequence[Track], metric: Metric) -> Step:
    """A run that kept the good level in spite of a handicap is a good one."""
    if not metric.is_worse(step.after, step.before):
        return step
    near_the_old_level = step.before + (step.after - step.before) / 4
    own = tracks[step.point]
    for index in range(step.point - 1, step.last_good, -1):
        other = tracks[index]
        is_held_back = other.group == own.group and other.is_judged and set(other.doubts) > set(own.doubts)
        if is_held_back and not metric.is_worse(
            points[index].result["metrics"][metric.name], near_the_old_level
        ):
            return step._replace(last_good=index)
    return step


def _distinct(moves: Sequence[Move]) -> Iterator[Move]:
    """Several tracks may each see one move. The surest and then the narrowest sighting stands for it."""
    kept: list[Step] = []
    for move in sorted(moves, key=lambda one: (not one.is_confirmed, one.step.point - one.step.last_good)):
        step = move.step
        if not any(
            max(step.last_good, other.last_good) < min(step.point, other.point)
            and (step.after > step.before) == (other.after > other.before)
            for other in kept
        ):
            kept.append(step)
            yield move
