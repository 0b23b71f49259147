"""Counting with `simpleperf stat`.

It sees whole processes, so each set of events takes two launches: one that stops after the warm-up, and one
that goes on. Their difference belongs to the inferences.
"""

from collections.abc import Iterator, Sequence
from itertools import count

from device_agents.contract import Json, Shell
from device_agents.profilers.stat import SIMPLEPERF, free_counters, stat_prefix
from device_agents.profilers.trial import complaint_about, is_installed
from orchestrator.catalogue.events import SOFTWARE, Event
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.steady import steady_spec
from orchestrator.plan.model import Case
from orchestrator.readings.simpleperf_counts import FIRST_INDEX, NOTE, simpleperf_name, stat_of
from orchestrator.runfolder import Launch

# The inferences must dwarf the loading, whose noise is in the difference.
LOADING_MULTIPLE = 5
SHORTEST_SECONDS, LONGEST_SECONDS = 1.0, 30.0


def collect_with_simpleperf(session: Session, case: Case, events: Sequence[Event]) -> None:
    folder = session.folder(case)
    abilities = folder.note(NOTE) or _try_events(session.shell, events)
    folder.add_note(NOTE, abilities)
    if not abilities["installed"]:
        return
    usable = [event for event in events if event.name not in abilities["refused"]]
    waiting = list(_split(usable, abilities["counters"]))
    indices = count(FIRST_INDEX, 2)
    while waiting:
        together = waiting.pop(0)
        launches = _launch_pair(session, case, together, next(indices))
        if not all(launch.ok for launch in launches):
            return
        multiplexed = any(row.multiplexed for launch in launches for row in stat_of(launch).values())
        if multiplexed and len(together) > 1:
            middle = len(together) // 2
            waiting += [together[:middle], together[middle:]]


def _try_events(shell: Shell | None, events: Sequence[Event]) -> Json:
    """One event that simpleperf rejects fails its whole command, so each is tried alone."""
    if shell is None or not is_installed(shell, SIMPLEPERF):
        return {"installed": False}
    complaints = {
        event.name: complaint_about(shell, stat_prefix([simpleperf_name(event)])) for event in events
    }
    refused = {name: complaint for name, complaint in complaints.items() if complaint}
    return {"installed": True, "refused": refused, "counters": free_counters(shell)}


def _split(events: Sequence[Event], counters: int) -> Iterator[list[Event]]:
    """Software events need no counter, so they all join the first set."""
    software = [event for event in events if event.type == SOFTWARE]
    hardware = [event for event in events if event.type != SOFTWARE]
    if events:
        yield hardware[:counters] + software
    for first in range(counters, len(hardware), counters):
        yield hardware[first : first + counters]


def _launch_pair(session: Session, case: Case, events: Sequence[Event], index: int) -> list[Launch]:
    prefix = stat_prefix(map(simpleperf_name, events))
    # A warm-up by the clock would differ between the two.
    warmup = {"warmup": 1 if case.settings.warmup is None else case.settings.warmup}
    stop_early = {"pass": "steady", **warmup, "iterations": 0}
    baseline = session.launch(LaunchRequest(case, "counters", index, stop_early, prefix=prefix))
    if not baseline.ok:
        return [baseline]
    loading_s = (baseline.result["steady"]["start_ns"] - baseline.result["started_ns"]) / 1e9
    seconds = min(max(LOADING_MULTIPLE * loading_s, SHORTEST_SECONDS), LONGEST_SECONDS)
    go_on = {**steady_spec(case.settings, seconds), **warmup}
    return [baseline, session.launch(LaunchRequest(case, "counters", index + 1, go_on, prefix=prefix))]
