"""Lays an ETDump's events on one time axis, and converts them to a Chrome trace."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.formats import chrome
from orchestrator.formats.etdump import DELEGATE_CALL, KERNEL_CALL, KERNEL_PREFIX, ETDump
from orchestrator.formats.flatbuffer_columns import Flags, Integers

_EVENTS_AT_ONCE = 1 << 14
_CATEGORIES = {KERNEL_CALL: "operator_call", DELEGATE_CALL: "delegate"}


@dataclass(frozen=True)
class Timeline:
    """Columns have the ETDump's rows."""

    origin: int  # the tick that is 0 here
    start: Integers
    duration: Integers
    own_clock: Flags  # a delegate's times that lie outside its call, and were moved to the call's start
    thread: Integers  # from 1; the slices of one thread nest
    thread_names: list[str]
    order: Integers  # the rows by start, parents first

    def describe_threads(self) -> list[Json]:
        return [chrome.thread_name(tid, name) for tid, name in enumerate(self.thread_names, 1)]


def lay_out(dump: ETDump) -> Timeline:
    duration = dump.end - dump.start
    start, own_clock = _on_runtime_clock(dump)
    origin = int(start.min()) if len(dump) else 0
    start -= origin
    # Of two equal slices, the one that was logged later is the parent.
    order = np.lexsort((-np.arange(len(dump)), -duration, start))
    thread = np.zeros(len(dump), np.int64)
    names: list[str] = []
    track = np.full(len(dump), -1) if dump.track is None else dump.track
    groups = [("Runtime", ~own_clock & (track < 0)), ("Delegate's own clock", own_clock)]
    groups += [(dump.names[one], track == one) for one in np.unique(track[track >= 0]).tolist()]
    for title, members in groups:
        rows, lanes = order[members[order]], chrome.Lanes()
        for part in _parts(rows):
            ends = start[part] + duration[part]
            thread[part] = list(map(lanes.place, start[part].tolist(), ends.tolist()))
        thread[rows] += len(names) + 1
        if len(rows):
            names += [title, *(f"{title}, overlapping" for _ in range(lanes.count - 1))]
    return Timeline(origin, start, duration, own_clock, thread, names, order)


def convert(dump: ETDump, output: Path, tick_ns: float = 1.0) -> Timeline:
    """Writes one slice for each event, under the name that Inspector gives it."""
    timeline = lay_out(dump)
    if len(dump) and int((timeline.start + timeline.duration).max()) * tick_ns >= 2**63:
        raise UsageError("The events would span centuries", "Check --tick-ns, and that the ETDump is whole.")
    about = {"origin_ticks": timeline.origin, "tick_ns": tick_ns}
    chrome.write_trace(output, _encoded_events(dump, timeline, tick_ns), about)
    return timeline


def _on_runtime_clock(dump: ETDump) -> tuple[Integers, Flags]:
    """A delegate may count from 0, or on its own processor's clock. Its events then start with its call."""
    start, own_clock = dump.start.copy(), np.zeros(len(dump), np.bool_)
    rows = np.flatnonzero(dump.in_delegate if dump.track is None else dump.in_delegate & (dump.track < 0))
    from_runtime = np.flatnonzero(~dump.in_delegate)
    if not len(rows) or not len(from_runtime):
        return start, own_clock
    # The runtime's next event to end is the one that was open when the delegate reported.
    following = np.searchsorted(from_runtime, rows)
    parents = from_runtime[np.minimum(following, len(from_runtime) - 1)]
    outside = (start[rows] < start[parents]) | (start[rows] > dump.end[parents])
    rows, parents = rows[outside], parents[outside]
    if len(rows):
        _, firsts, groups = np.unique(parents, return_index=True, return_inverse=True)
        earliest = np.minimum.reduceat(start[rows], firsts)[groups]
        start[rows] += start[parents] - earliest
        own_clock[rows] = True
    return start, own_clock


def _parts(rows: Integers) -> Iterator[Integers]:
    for first in range(0, len(rows), _EVENTS_AT_ONCE):
        yield rows[first : first + _EVENTS_AT_ONCE]


def _encoded_events(dump: ETDump, timeline: Timeline, tick_ns: float) -> Iterator[str]:
    """Formats the JSON itself, several times faster than `json.dumps` on a dictionary for each event."""
    for event in (chrome.process_name("ExecuTorch"), *timeline.describe_threads()):
        yield chrome.encode({**event, "pid": 1})
    decimals = [f".{ns:03}" for ns in range(1000)]
    for rows in _parts(timeline.order):
        # Rounding the two ends, and not the length, keeps slices nested.
        start = np.rint(timeline.start[rows] * tick_ns).astype(np.int64)
        end = np.rint((timeline.start[rows] + timeline.duration[rows]) * tick_ns).astype(np.int64)
        heads, kinds = _heads(dump, timeline, rows)
        columns = (kinds, dump.block[rows], *np.divmod(start, 1000), *np.divmod(end - start, 1000))
        yield ",\n".join(
            [
                f'{heads[kind]}{run}}},"ts":{ts}{decimals[ts_ns]},"dur":{dur}{decimals[dur_ns]}}}'
                for kind, run, ts, ts_ns, dur, dur_ns in zip(*(c.tolist() for c in columns), strict=True)
            ]
        )


def _heads(dump: ETDump, timeline: Timeline, rows: Integers) -> tuple[list[str], Integers]:
    """What every inference repeats of an event, encoded once up to its run's number; and each row's."""
    counts = () if dump.cycles is None else (dump.cycles,)
    fields = (dump.name, dump.in_delegate, timeline.thread, dump.chain, dump.instruction, *counts)
    table = np.column_stack([*(field[rows] for field in fields), dump.block_names[dump.block[rows]]])
    whole_rows = table.view(f"V{table.strides[0]}").ravel()
    _, firsts, kinds = np.unique(whole_rows, return_index=True, return_inverse=True)
    heads = []
    for name, in_delegate, tid, chain, instruction, *cycles, title in table[firsts].tolist():
        category = "delegate_operator" if in_delegate else _category(dump.names[name])
        counted = "".join(f'"cycles":{count},' for count in cycles if count >= 0)
        heads.append(
            f'{{"name":{json.dumps(dump.names[name])},"cat":"{category}","ph":"X","pid":1,"tid":{tid},"args":'
            f'{{{counted}"block":{json.dumps(dump.names[title])},"chain":{chain},'
            f'"instruction":{instruction},"run":'
        )
    return heads, kinds


def _category(name: str) -> str:
    return "kernel" if name.startswith(KERNEL_PREFIX) else _CATEGORIES.get(name, "runtime")
