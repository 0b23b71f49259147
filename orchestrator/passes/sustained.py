"""The sustained pass: one launch for the whole duration, with the device's sensors sampled meanwhile."""

import math

from device_agents.state import watch
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.prolonged import prolonged_spec
from orchestrator.plan.model import Case
from orchestrator.readings.sustained import PASS, duration_of

_USUAL_WINDOWS, _FEWEST_WINDOWS, _MOST_WINDOWS = 30, 4, 360
_SHORTEST_WINDOW_S, _LONGEST_WINDOW_S = 1.0, 10.0  # the best of many short windows would be mere luck
_SAMPLES_A_WINDOW = 4


def collect(session: Session, case: Case) -> None:
    duration = duration_of(case.settings)
    windows = window_count(duration)
    spec = {
        **prolonged_spec(case),
        "windows": windows,
        "window_s": duration / windows,
        "rate": case.settings.rate,
        "probes": watch.probes(session.shell, session.info, duration / windows / _SAMPLES_A_WINDOW),
    }
    last_frame_s = 1 / case.settings.rate if case.settings.rate else 0
    session.launch(LaunchRequest(case, PASS, spec=spec, lasts_s=duration + last_frame_s, salvaged=True))


def window_count(duration: float) -> int:
    length = min(max(duration / _USUAL_WINDOWS, _SHORTEST_WINDOW_S), _LONGEST_WINDOW_S)
    return min(max(math.floor(duration / length + 1e-9), _FEWEST_WINDOWS), _MOST_WINDOWS)
