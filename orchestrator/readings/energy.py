"""What one launch of the energy pass drew.

A working window's energy is summed from the idle window before it until well into the one after it, and the
idle power is then taken off. So neither a meter's delay nor the cores' way back to sleep is lost at an edge.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import fmean, pstdev

from device_agents.contract import Json
from device_agents.meters.choice import METERS
from device_agents.meters.meter import Meter, Rail, Unusable
from orchestrator.catalogue.settings import Settings
from orchestrator.plan.model import Case
from orchestrator.runfolder import Launch

PASS, NOTE = "energy", "meter"
_SETTLING = 1 / 3  # of an idle window, which still belongs to the work before it
# A meter must answer this many times in a window. One that tells watts loses what falls between its answers.
_ANSWERS_OF_A_COUNTER, _ANSWERS_OF_A_GAUGE = 4, 7
_MOST_LINGERING = 0.03  # of the rise: a tail this large costs the joules about 5%
_SHORTEST_SLEEP_NS = 50_000_000
# A rail's power over that of the rails which it feeds. It also covers losses and unmonitored parts.
_LEAST_FED, _MOST_FED = 0.9, 2.0
_FEWEST_FED = 3
_AGAIN = "Run the pass again; if it stays so, this meter cannot be used."

Points = Sequence[tuple[float, float]]


class TooShort(Unusable):
    def __init__(self, meter: Meter, window_s: float, needed_s: float) -> None:
        self.needed_s = needed_s
        super().__init__(
            f"Windows of {window_s:g} s are too short for {meter.title}",
            f"Give --energy-window {needed_s:g}.",
        )


@dataclass(frozen=True)
class Draw:
    watts: float
    idle_watts: float
    joules: float  # above idle, for one inference


@dataclass(frozen=True)
class Measurement:
    meter: Meter
    window_s: float
    total: Draw
    rails: dict[tuple[str, bool], Draw]  # by name and whether it is counted; those that moved


def counts_tokens(case: Case) -> bool:
    return case.profiled.step == "decode"


def read_launch(launch: Launch, sources: Sequence[str], settings: Settings) -> Measurement:
    """From the first of `sources` that is usable. Raises `Unusable`."""
    result = launch.result
    if result["at_end"]["suspended_ns"] - result["at_start"]["suspended_ns"] > _SHORTEST_SLEEP_NS:
        raise Unusable("The device slept while it was measured", "Unlock it, so that it can be kept awake.")
    problems = []
    for meter in map(METERS.__getitem__, sources):
        try:
            if rails := meter.read(launch.path, result):
                if not settings.energy_window and result["window_s"] < meter.window_s:
                    raise TooShort(meter, result["window_s"], meter.window_s)
                return measure(meter, rails, result)
        except TooShort:
            raise
        except Unusable as problem:
            problems.append(problem)
    raise problems[0] if problems else Unusable("The meter gave no readings", _AGAIN)


def measure(meter: Meter, rails: Sequence[Rail], result: Json) -> Measurement:
    windows, window_s = result["windows"], result["window_s"]
    moving = [rail for rail in rails if rail.counted and _changes(rail.readings)]
    if not moving:
        remedy = "If it is only slow, give a longer --energy-window."
        raise Unusable(f"The readings of {meter.title} never moved", remedy)
    liveliest = max(moving, key=_swing)
    _check_pace(meter, liveliest.readings, windows, window_s)
    draws = {}
    for rail in rails:
        try:
            draws[rail.name, rail.counted] = _draw(meter, rail, windows, window_s)
        except Unusable:
            if rail.counted:
                raise
    if meter.rails_may_nest and (feeder := _feeder(draws)):
        draws[feeder, False] = draws.pop((feeder, True))
    total = _sum([draw for (_, is_counted), draw in draws.items() if is_counted])
    if not meter.watts[0] <= total.watts <= meter.watts[1] or total.idle_watts < 0:
        raise Unusable(
            f"The readings of {meter.title} come to {total.watts:.3g} W, so their unit or sign is wrong",
            "Please report this device.",
        )
    if not meter.cumulative:
        _check_settling(meter, liveliest.readings, draws[liveliest.name, True], windows, window_s)
    moved = {rail.name for rail in rails if _changes(rail.readings)}
    return Measurement(meter, window_s, total, {key: draw for key, draw in draws.items() if key[0] in moved})


def _sum(draws: Sequence[Draw]) -> Draw:
    return Draw(*(sum(getattr(draw, key) for draw in draws) for key in ("watts", "idle_watts", "joules")))


def _feeder(draws: dict[tuple[str, bool], Draw]) -> str | None:
    """The rail that draws what all others do together, at rest and under load, and rises as they do."""
    live = {name: draw for (name, counted), draw in draws.items() if counted and draw.watts > 0}
    if len(live) <= _FEWEST_FED:
        return None
    name = max(live, key=lambda name: live[name].watts)
    own, rest = live.pop(name), _sum(list(live.values()))
    covers = own.idle_watts >= _LEAST_FED * rest.idle_watts
    return name if covers and _LEAST_FED * rest.joules <= own.joules <= _MOST_FED * rest.joules else None


def _changes(readings: Points) -> list[tuple[float, float]]:
    return [after for before, after in pairwise(readings) if after[1] != before[1]]


def _swing(rail: Rail) -> float:
    values = [value for _, value in rail.readings]
    return max(values) - min(values)


def _check_pace(meter: Meter, readings: Points, windows: Sequence[Json], window_s: float) -> None:
    """By how long the meter takes to answer when the work starts or stops."""
    changes = [seconds for seconds, _ in _changes(readings)]
    edges = [window["start_ns"] / 1e9 for window in windows[1:]]
    # One that never answers is at least as slow as the rest of the launch.
    changes.append(max(changes[-1], windows[-1]["end_ns"] / 1e9))
    delay_s = max(changes[bisect_right(changes, edge)] - edge for edge in edges)
    if meter.cumulative:  # it moves all the time under load, so one that is slow but in step shows too
        for work in windows[1::2]:
            start, end = work["start_ns"] / 1e9, work["end_ns"] / 1e9
            during = [*(seconds for seconds in changes if start < seconds < end), end]
            delay_s = max([delay_s, *(after - before for before, after in pairwise(during))])
    needed_s = delay_s * (_ANSWERS_OF_A_COUNTER if meter.cumulative else _ANSWERS_OF_A_GAUGE)
    if needed_s > window_s:
        raise TooShort(meter, window_s, math.ceil(1.5 * needed_s))


def _check_settling(
    meter: Meter, watts: Points, draw: Draw, windows: Sequence[Json], window_s: float
) -> None:
    """A gauge that smooths is still falling in the idle windows, which would take the work for idle power."""
    before, *after = (
        [
            value
            for at, value in watts
            if idle["start_ns"] / 1e9 + window_s * _SETTLING <= at <= idle["end_ns"] / 1e9
        ]
        for idle in windows[::2]
    )
    least = max(_MOST_LINGERING * (draw.watts - draw.idle_watts), pstdev(before))
    if all(fmean(rest[: len(rest) // 2]) - fmean(rest[len(rest) // 2 :]) > least for rest in after):
        raise TooShort(meter, window_s, math.ceil(3 * window_s))


def _draw(meter: Meter, rail: Rail, windows: Sequence[Json], window_s: float) -> Draw:
    if not meter.cumulative:
        return _above_idle(meter, _integrated(rail.readings), windows, window_s)
    changes = _changes(rail.readings)
    for (start, before), (end, after) in pairwise([*rail.readings[:1], *changes]):
        if not 0 <= after - before <= meter.watts[1] * max(end - start, 1.0):
            raise Unusable(f"The counter of {rail.name} jumped: it was reset, or its unit is wrong", _AGAIN)
    # A count is true at the moment when it changes. A rail that is mostly off has too few such moments.
    with suppress(TooShort):
        return _above_idle(meter, changes, windows, window_s)
    return _above_idle(meter, rail.readings, windows, window_s)


def _integrated(watts: Points) -> Points:
    steps = ((end - start) * (before + after) / 2 for (start, before), (end, after) in pairwise(watts))
    return list(zip((seconds for seconds, _ in watts), accumulate(steps, initial=0.0), strict=False))


def _above_idle(meter: Meter, joules: Points, windows: Sequence[Json], window_s: float) -> Draw:
    times = [seconds for seconds, _ in joules]
    rests = []  # the first and the last point of each idle window, once it has settled
    for idle in windows[::2]:
        first = bisect_left(times, idle["start_ns"] / 1e9 + window_s * _SETTLING)
        last = bisect_right(times, idle["end_ns"] / 1e9) - 1
        if first >= last or times[first] == times[last]:
            raise TooShort(meter, window_s, math.ceil(2 * window_s))
        rests.append((joules[first], joules[last]))
    idle_watts = sum(last[1] - first[1] for first, last in rests) / sum(b[0] - a[0] for a, b in rests)
    spans = [(before[1], after[0]) for before, after in pairwise(rests)]
    above = sum(end[1] - start[1] - idle_watts * (end[0] - start[0]) for start, end in spans)
    working_s = sum(window["end_ns"] - window["start_ns"] for window in windows[1::2]) / 1e9
    inferences = sum(window["inferences"] for window in windows)
    return Draw(idle_watts + above / working_s, idle_watts, above / inferences)
