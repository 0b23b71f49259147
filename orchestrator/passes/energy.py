"""The energy pass: fresh launches of idle and working windows, made longer if the meter turns out slow."""

from collections.abc import Sequence
from itertools import count

from device_agents.meters.choice import METERS, find_meters
from device_agents.meters.meter import Unusable
from orchestrator.catalogue.figures import lookup
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.prolonged import prolonged_spec
from orchestrator.passes.turns import first_side
from orchestrator.plan.model import Case
from orchestrator.readings.energy import NOTE, PASS, TooShort, read_launch

USUAL_LAUNCHES, ROUNDS = 6, 2
USUAL_PAIRS = 8  # the fewest whose interval, at its share of the 5%, assumes no distribution
LONGEST_WINDOW_S = 60.0
_MOST_SETBACKS = 3


def collect(session: Session, case: Case) -> None:
    _measure(session, [case], case.settings.launches or USUAL_LAUNCHES, ROUNDS)


def collect_pair(session: Session, base: Case, new: Case) -> None:
    """A meter cannot tell two processes apart, so the sides alternate, with one working window each."""
    _measure(session, [base, new], new.settings.launches or USUAL_PAIRS, rounds=1)


def _measure(session: Session, cases: Sequence[Case], wanted: int, rounds: int) -> None:
    settings = cases[-1].settings
    if lookup(session.folder(cases[0]).note(NOTE), "problem"):
        return  # a resumed run keeps to what it first found
    try:
        sources, recorder = find_meters(session.shell, session.info.platform)
    except Unusable as problem:
        for case in cases:
            session.folder(case).add_note(NOTE, {"sources": [], "problem": str(problem)})
        return
    for case in cases:
        session.folder(case).add_note(NOTE, {"sources": sources, "problem": None})
    window_s, usable = settings.energy_window or METERS[sources[0]].window_s, 0
    for index in count():
        if usable == wanted or index - usable == _MOST_SETBACKS:
            return
        launches = []
        for case in cases[::-1] if first_side(settings.seed, usable) else cases:
            spec = {**prolonged_spec(case), "window_s": window_s, "rounds": rounds}
            spec["probes"] = [recorder.probe] if recorder.probe else []
            seconds = window_s * (2 * rounds + 1)
            request = LaunchRequest(case, PASS, index, spec, prefix=recorder.prefix, lasts_s=seconds)
            launches.append(session.launch(request))
        if not all(launch.ok for launch in launches):
            return
        try:
            for launch in launches:
                read_launch(launch, sources, settings)
            usable += 1
        except TooShort as problem:
            if problem.needed_s > LONGEST_WINDOW_S:
                return
            window_s = settings.energy_window or problem.needed_s
        except Unusable:
            if not usable:  # a meter that has worked gets another chance
                return
