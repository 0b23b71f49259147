"""Finds where a series moved to a new level and stayed there. docs/method.md gives the reasons."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SMALLEST_STEP = 0.02
CONFIRMING_RUNS = 3
# What is assumed of a series, in logarithms. Most outliers are for the worse.
_USUAL_NOISE, _LEAST_NOISE = 0.02, 0.002
_OUTLIER_RATES = (0.004, 0.04)  # better, worse
_OUTLIER_SIZE = 0.3
_STEP_COST = 4.0  # the log-odds against a step in a series, before its place is chosen
_NOISE_FACTORS = np.array([0.25, 0.35, 0.5, 0.65, 0.8, 1, 1.25, 1.6])
_MEDIAN_DIFFERENCE = 0.954  # between two normal values, in standard deviations
_STRAY_SIGMAS = 4.0
_LONGEST_JUMP = 5  # in a large family, a step may take this many runs to pay for itself
_ASSUMED_RUNS = 2  # the weight of the usual noise, beside what a series has shown

_Floats = NDArray[np.float64]


class Step(NamedTuple):
    point: int  # the first one at the new level
    before: float
    after: float
    last_good: int  # the last one at the old level; an outlier between the two tells nothing


class Levels(NamedTuple):
    steps: list[Step]
    jump: Step | None  # in the newest runs, which are too few to confirm it


def find_levels(
    values: Sequence[float],
    changes: Collection[int] = (),
    lower_is_better: bool = True,
    smallest: float = SMALLEST_STEP,
    family: int = 1,
    least_noise: float = 0.0,
) -> Levels:
    """`changes` are the points at which something is known to have changed, which settles a close call.

    `family` is how many series share the chance of a false step, and `least_noise` what the runs themselves
    say of their noise, as a share.
    """
    if len(values) < 2 or min(values) <= 0 or max(values) < min(values) * (1 + smallest):
        return Levels([], None)
    figures = np.array(values, dtype=float)
    badness = np.log(figures) * (1 if lower_is_better else -1)
    least_noise, least_gap = max(least_noise, _LEAST_NOISE), math.log1p(smallest)
    edges, noise = _likeliest_edges(badness, changes, _STEP_COST + math.log(family), least_noise)
    while weak := [
        edge
        for start, edge, end in zip(edges, edges[1:], edges[2:], strict=False)
        if not _stands(badness[start:edge], badness[edge:end], least_gap)
    ]:
        edges.remove(weak[-1])
    reach = max(_STRAY_SIGMAS * noise, math.log1p(SMALLEST_STEP))
    steps = [_step(figures, edges[at - 1 : at + 2], reach, changes) for at in range(1, len(edges) - 1)]
    start = steps[-1].point if steps else 0
    jump = _jump(figures, start, least_gap, family, least_noise)
    return Levels(
        [_at_change(step, figures, changes) for step in steps], jump and _at_change(jump, figures, changes)
    )


def exact_levels(values: Sequence[float], smallest: float) -> Levels:
    """For a figure without noise, which one run confirms. Small changes count once they add up."""
    steps, last = [], 0
    for point, value in enumerate(values):
        if value == values[last]:
            last = point
        elif abs(value - values[last]) >= smallest * abs(values[last]):
            is_sudden = abs(value - values[point - 1]) >= smallest * abs(values[point - 1])
            last = point - 1 if is_sudden else last
            steps.append(Step(point, values[last], value, last))
            last = point
    return Levels(steps, None)


def _likeliest_edges(
    badness: _Floats, changes: Collection[int], cost: float, least_noise: float
) -> tuple[list[int], float]:
    """The cheapest path through levels (Viterbi's), for each of several amounts of noise at once."""
    count = len(badness)
    rough = max(float(np.median(np.abs(np.diff(badness)))) / _MEDIAN_DIFFERENCE, least_noise)
    noises = np.maximum(rough * _NOISE_FACTORS, least_noise)
    near = np.concatenate([badness, (badness[1:] + badness[:-1]) / 2])
    levels = np.unique(np.round(near / (rough / 4))) * (rough / 4)
    totals = np.cumsum(_surprise(badness[:, None, None] - levels, noises[:, None]), axis=0)
    rows = np.arange(len(noises))
    # By noise and level: the cheapest way to have entered it, less its total until then, and where that was.
    entries, starts = np.zeros(totals.shape[1:]), np.zeros(totals.shape[1:], dtype=int)
    cheapest, last_start = np.zeros((count, len(noises))), np.zeros((count, len(noises)), dtype=int)
    # A first run that is worse than the rest is likelier an outlier than a level.
    is_first_a_level = 1 in changes and (len(changes) == 1 or badness[0] < np.median(badness[1:]))
    for index in range(count):
        edge = index + 1 - CONFIRMING_RUNS
        if edge >= (1 if is_first_a_level else CONFIRMING_RUNS - 1):
            places = len(changes) * 2 if edge in changes else count
            entry = cheapest[edge - 1][:, None] + cost + math.log(min(places, count)) - totals[edge - 1]
            starts[entry < entries] = edge
            entries = np.minimum(entries, entry)
        costs = entries + totals[index]
        best = costs.argmin(axis=1)
        cheapest[index], last_start[index] = costs[rows, best], starts[rows, best]
    chosen = int((cheapest[-1] + np.log(noises / _USUAL_NOISE) ** 2 / 2).argmin())
    edges = [count]
    while edges[-1]:
        edges.append(int(last_start[edges[-1] - 1, chosen]))
    return edges[::-1], float(noises[chosen])


def _surprise(gaps: _Floats, noise: _Floats) -> _Floats:
    """Minus the logarithm of a run's likelihood, as ordinary noise or as an outlier."""
    ordinary = np.exp(-((gaps / noise) ** 2) / 2) / (noise * math.sqrt(2 * math.pi))
    outlying = np.where(gaps < 0, *_OUTLIER_RATES) * np.exp(-np.abs(gaps) / _OUTLIER_SIZE) / _OUTLIER_SIZE
    surprise: _Floats = -np.log(ordinary + outlying)
    return surprise


def _stands(old: _Floats, new: _Floats, least_gap: float) -> bool:
    before, after = np.median(old), np.median(new)
    left_the_old_level = (new - before) / ((after - before) or 1) > 1 / 4
    return bool(abs(after - before) >= least_gap and left_the_old_level.sum() >= CONFIRMING_RUNS)


def _step(figures: _Floats, edges: Sequence[int], reach: float, changes: Collection[int]) -> Step:
    start, edge, end = edges
    before, after = float(np.median(figures[start:edge])), float(np.median(figures[edge:end]))
    low, high = sorted(map(math.log, (before, after)))
    beyond = (np.log(figures) > high + reach) | (np.log(figures) < low - reach)
    last_good = next((index for index in range(edge - 1, start, -1) if not beyond[index]), start)
    point = next((index for index in range(edge, end) if not beyond[index]), edge)
    if len(changed := [index for index in range(last_good + 1, point + 1) if index in changes]) == 1:
        point, last_good = changed[0], changed[0] - 1
    return Step(point, before, after, last_good)


def _at_change(step: Step, figures: _Floats, changes: Collection[int]) -> Step:
    """One noisy run beside a known change must not make its step look like the device's."""
    if any(index in changes for index in range(step.last_good + 1, step.point + 1)):
        return step
    has_begun = (figures[step.last_good] - step.before) / (step.after - step.before) > 1 / 4
    if step.last_good in changes and has_begun:
        return step._replace(point=step.last_good, last_good=step.last_good - 1)
    return step._replace(point=step.point + 1) if step.point + 1 in changes else step


def _jump(figures: _Floats, start: int, least_gap: float, family: int, least_noise: float) -> Step | None:
    """The newest runs that all lie off the last level, on one side."""
    logs = np.log(figures)
    sigmas = math.sqrt(_STRAY_SIGMAS**2 + 2 * math.log(family))
    for point in range(max(len(figures) - _LONGEST_JUMP, start + 1), len(figures)):
        # Between neighbours, but not across the jump. The fewer they are, the less they are trusted.
        seen = np.abs(np.delete(np.diff(logs), point - 1))
        shown = float(np.median(seen)) / _MEDIAN_DIFFERENCE if len(seen) else 0.0
        variance = (_ASSUMED_RUNS * _USUAL_NOISE**2 + len(seen) * shown**2) / (_ASSUMED_RUNS + len(seen))
        noise = max(math.sqrt(variance), least_noise) * (1 + 1 / (len(seen) + 1))
        gaps, reach = logs[point:] - np.median(logs[start:point]), max(sigmas * noise, least_gap)
        if gaps.min() > reach or gaps.max() < -reach:
            before, after = (float(np.median(part)) for part in (figures[start:point], figures[point:]))
            return Step(point, before, after, point - 1)
    return None
