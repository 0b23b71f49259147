"""Rewrites an ETDump, so that each accelerator's operators have readable names and true lengths."""

from dataclasses import replace

import numpy as np

from orchestrator.backends import BY_NAME
from orchestrator.backends.interface import Backend, Event
from orchestrator.formats.etdump import DELEGATE_CALL, ETDump

_NONE = -1


def readable(dump: ETDump) -> ETDump:
    """Each backend is known by its events, so this serves for an ETDump of any runner."""
    signs = {
        number: backend
        for number in np.unique(dump.name[dump.in_delegate]).tolist()
        for backend in BY_NAME.values()
        if backend.reports(dump.names[number])
    }
    if not signs:
        return dump
    numbers = {name: number for number, name in enumerate(dump.names)}
    names, starts, ends = dump.name.tolist(), dump.start.tolist(), dump.end.tolist()
    inside = dump.in_delegate.tolist()
    rows: list[tuple[int, ...]] = []  # the row that it follows, name, in_delegate, start, end, track, cycles

    def number_of(name: str) -> int:
        return numbers.setdefault(name, len(numbers))

    def event(row: int) -> Event:
        return Event(dump.names[names[row]], starts[row], ends[row])

    def keep(kept: range) -> None:
        rows.extend((row, names[row], inside[row], starts[row], ends[row], _NONE, _NONE) for row in kept)

    first = 0
    for row in np.flatnonzero(~dump.in_delegate).tolist():
        reported, first = range(first, row), row + 1
        backend = next((signs[names[one]] for one in reported if names[one] in signs), None)
        if backend is None:
            keep(reported)
        elif dump.names[names[row]] == DELEGATE_CALL:  # what it reports while it loads is no operator
            for one in backend.events([event(one) for one in reported], event(row)):
                track = _NONE if one.on_host else number_of(_track(backend))
                cycles = _NONE if one.cycles is None else one.cycles
                rows.append((row, number_of(one.name), not one.on_host, one.start, one.end, track, cycles))
        keep(range(row, row + 1))
    like, name, in_delegate, start, end, tracks, counts = np.array(rows, np.int64).reshape(-1, 7).T.copy()
    return replace(
        dump,
        names=list(numbers),
        block=dump.block[like],
        name=name,
        chain=dump.chain[like],
        instruction=dump.instruction[like],
        in_delegate=in_delegate.astype(np.bool_),
        start=start,
        end=end,
        track=tracks,
        cycles=counts,
    )


def _track(backend: Backend) -> str:
    return f"{backend.processor} ({backend.title}{', by shares of its cycles' * (backend.unit == 'cycles')})"
