"""The sustained pass: one launch for the whole duration, with the device's sensors sampled meanwhile."""

from device_agents.state import watch
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.prolonged import prolonged_spec
from orchestrator.plan.model import Case
from orchestrator.readings.sustained import PASS, duration_of

# Each number of windows, and the length that they must reach for it. The best of many short ones is luck.
_WINDOWS = ((4, 0.0), (10, 1.0), (30, 3.0), (360, 10.0))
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
    return max(min(most, int(duration / length)) if length else most for most, length in _WINDOWS)
