"""Lets a device's cases take turns at their launches, so that drift falls on all alike."""

import random
from collections.abc import Iterator, Sequence

from device_agents.contract import DeviceSpec
from device_agents.options import size_option
from orchestrator.plan.model import Case
from orchestrator.runfolder import GROUP_NOTE, RunFolder

# An interrupted group has no finished case, so a long suite goes in several.
MOST_IN_A_GROUP = 64
_USABLE_CACHE = 0.8  # the runner needs room too

Unit = tuple[Case, ...]


def groups(run: RunFolder, units: Sequence[Unit], spec: DeviceSpec) -> Iterator[list[Unit]]:
    """The sides of a pair already take turns, so a pair is a group of its own."""
    yield from ([unit] for unit in units if len(unit) > 1)
    for group in _fitting([unit for unit in units if len(unit) == 1], spec):
        for (case,) in group if len(group) > 1 else ():
            run.of(case).add_note(GROUP_NOTE, {"group": f"{run.plan.run_id}/{group[0][0].id}"})
        yield group


def take_turns(tasks: Sequence[Iterator[None]], seed: int = 0) -> None:
    """Each round gives every task one step, in a new order."""
    waiting, chance = list(tasks), random.Random(seed)
    while waiting:
        waiting = [task for task in waiting if next(task, True) is None]
        chance.shuffle(waiting)


def _fitting(units: Sequence[Unit], spec: DeviceSpec) -> Iterator[list[Unit]]:
    """A group's files fit in the device's cache together, or each turn would push its model again."""
    room = float("inf") if spec.scheme == "local" else size_option(spec, "cache_limit") * _USABLE_CACHE
    group: list[Unit] = []
    sizes: dict[str, int] = {}
    for unit in units:
        own = {file.sha256: file.size for file in unit[0].files.values()}
        overflows = not own.keys() <= sizes.keys() and sum((sizes | own).values()) > room
        if group and (overflows or len(group) == MOST_IN_A_GROUP):
            yield group
            group, sizes = [], {}
        group.append(unit)
        sizes |= own
    if group:
        yield group
