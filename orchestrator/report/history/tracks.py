"""Sorts the runs of one figure into tracks. Only runs of one track are compared with each other."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from device_agents.contract import Json
from orchestrator.catalogue.conditions import DEVICE_FACTS, doubts, mismatch
from orchestrator.catalogue.metrics import FIRST_TOKEN, Metric
from orchestrator.catalogue.result.conditions import Conditions
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.catalogue.warnings import Doubt, entry_of
from orchestrator.catalogue.wording import words


class Measured(NamedTuple):
    run: Json  # as the history lists it
    result: Json  # as its manifest has it

    @property
    def conditions(self) -> Conditions:
        """Where an earlier release's `result.json` has expired, its manifest says only this much."""
        found = {"xnnpack_timing": self.result.get("xnnpack_timing", "on")}  # as in the first release
        conditions: Conditions = self.result.get("conditions") or {"chosen": {}, "found": found, "doubts": []}
        return conditions

    @property
    def generates(self) -> bool:
        return FIRST_TOKEN.name in self.result["metrics"]


class Track(NamedTuple):
    group: int  # of runs that are alike in all that nobody chose
    doubts: tuple[str, ...]

    @property
    def is_judged(self) -> bool:
        """A handicap that every run had falls alike on all. Any other doubt spoils the figure."""
        return all(entry_of(code).handicap for code in self.doubts)


def is_exact(metric: Metric) -> bool:
    return metric.rests_on not in (Doubt.TIMES, Doubt.MEMORY)


def is_of_one_call(metric: Metric) -> bool:
    """For a language model, such a figure depends on how many tokens its export takes in a call."""
    return metric.rests_on is Doubt.TIMES and set(metric.paths) <= {"timing", "counters"}


def tracks_of(points: Sequence[Measured], metric: Metric) -> list[Track]:
    """Phones that take turns under one name each keep a track."""
    groups: list[Measured] = []  # each with all the facts that its runs have given
    tracks = []
    for point in points:
        alike = (index for index in reversed(range(len(groups))) if not unlike(groups[index], point, metric))
        if (group := next(alike, len(groups))) == len(groups):
            groups.append(point)
        elif point.result.get("conditions"):
            known = {name: fact for name, fact in point.conditions["found"].items() if fact is not None}
            conditions = {**point.conditions, "found": groups[group].conditions["found"] | known}
            groups[group] = Measured(point.run, point.result | {"conditions": conditions})
        tracks.append(Track(group, tuple(doubts(metric, point.conditions))))
    return tracks


def unlike(earlier: Measured, later: Measured, metric: Metric) -> str | None:
    """What keeps two runs from being compared, as the words after "they differ in"."""
    if is_exact(metric):
        return None
    if bool(earlier.result.get("conditions")) != bool(later.result.get("conditions")):
        return "what is known of their conditions (an upload has lost its result.json)"
    shapes = [one.conditions["chosen"].get("shapes") for one in (earlier, later)]
    if later.generates and is_of_one_call(metric) and shapes[0] and shapes[1] and shapes[0] != shapes[1]:
        return f"the shape of one call ({show_shapes(shapes[0])} and {show_shapes(shapes[1])})"
    facts = mismatch(metric, earlier.conditions, later.conditions)
    return facts and re.sub(r"(?:^|(?<=\), ))\w+", lambda name: _in_words(name[0]), facts)


def _in_words(fact: str) -> str:
    return f"the device's {fact}" if fact in DEVICE_FACTS else words(fact)
