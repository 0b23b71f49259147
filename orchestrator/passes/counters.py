"""The counters pass: as many launches as the PMU needs to count every event all the time."""

from collections.abc import Sequence

from device_agents.contract import Json
from device_agents.profilers.access import allow_perf_events
from orchestrator.catalogue.events import DEFAULT_EVENTS, Event, parse_event
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.counters_stat import collect_with_simpleperf
from orchestrator.plan.model import Case
from orchestrator.readings.runner_counts import EXTRA_PASS

BUDGET_SECONDS = 0.3
MOST_INFERENCES = 200
MOST_OPERATOR_INFERENCES = 15
# Refusals that simpleperf would only repeat.
_FINAL = ("unsupported", "some_cores")


def collect(session: Session, case: Case) -> None:
    allow_perf_events(session.shell, session.info)
    names = case.settings.counters or DEFAULT_EVENTS
    events = [event for event in dict.fromkeys(map(parse_event, names)) if event.suits(session.info.arch)]
    source = case.settings.counter_source
    if source != "simpleperf":
        events = _collect_in_runner(session, case, events)
    if events and (source == "simpleperf" or (source == "auto" and session.info.platform == "android")):
        collect_with_simpleperf(session, case, events)


def count_launch(session: Session, case: Case, index: int, events: Sequence[str] = ("instructions",)) -> None:
    """One more fresh launch that counts whole inferences, for a figure's spread between launches."""
    allow_perf_events(session.shell, session.info)
    spec = _spec(session, case, [parse_event(name) for name in events], operator_inferences=0)
    session.launch(LaunchRequest(case, EXTRA_PASS, index, spec))


def _collect_in_runner(session: Session, case: Case, events: list[Event]) -> list[Event]:
    """Returns the events that another source might still count."""
    left_over: list[Event] = []
    # Each launch counts or refuses at least one event.
    for index in range(len(events)):
        operator_inferences = min(case.settings.iterations or MOST_INFERENCES, MOST_OPERATOR_INFERENCES)
        launch = session.launch(
            LaunchRequest(case, "counters", index, _spec(session, case, events, operator_inferences))
        )
        if not launch.ok:
            return []
        refused = launch.result["refused"]
        kinds = {event: refused[event.name]["kind"] for event in events if event.name in refused}
        left_over += [event for event, kind in kinds.items() if kind not in ("deferred", *_FINAL)]
        if launch.result["fault"]:
            left_over += [event for event in events if event not in kinds]
        events = [event for event, kind in kinds.items() if kind == "deferred"]
        if not events:
            break
    return left_over


def _spec(session: Session, case: Case, events: Sequence[Event], operator_inferences: int) -> Json:
    settings = case.settings
    return {
        "pass": "counters",
        "events": [
            {
                "name": event.name,
                "type": event.type,
                "config": f"{event.config:x}",
                "user": "u" in event.modes,
                "kernel": "k" in event.modes,
                "preferred_raw": event.preferred_raw(session.info.arch),
            }
            for event in events
        ],
        "warmup": settings.warmup,
        "budget_s": BUDGET_SECONDS,
        "iterations": settings.iterations and min(settings.iterations, MOST_INFERENCES),
        "max_iterations": MOST_INFERENCES,
        "operator_iterations": operator_inferences,
    }
