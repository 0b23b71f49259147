"""One launch that records every allocation, from loading the model to its steady state."""

from contextlib import suppress

from device_agents.errors import UsageError
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.weight_details import describe
from orchestrator.plan.model import Case
from orchestrator.readings.weights import WEIGHTS_NOTE


def collect(session: Session, case: Case) -> None:
    # Where a bundle has no program that watches allocations, the usual one samples the heap.
    program = "memory" if "memory" in session.runner(case).programs else "default"
    # Resetting state needs a copy of it, which would swell the peaks, and few inferences seldom need it.
    spec = {"memory_events": case.settings.memory_events, "reset_state_every": None}
    if session.launch(LaunchRequest(case, "memory", spec=spec, program=program)).ok:
        # Names are not worth a failure: a graph that the runtime took may be newer than our reader.
        with session.monitor.host_work(), suppress(UsageError):
            session.folder(case).add_note(WEIGHTS_NOTE, dict(describe(case)))
