"""One launch that records every allocation, from loading the model to its steady state."""

from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.plan.model import Case


def collect(session: Session, case: Case) -> None:
    # Where a bundle has no program that watches allocations, the usual one samples the heap.
    program = "memory" if "memory" in session.runner(case).programs else "default"
    # Resetting state needs a copy of it, which would swell the peaks, and few inferences seldom need it.
    spec = {"memory_events": case.settings.memory_events, "reset_state_every": None}
    session.launch(LaunchRequest(case, "memory", spec=spec, program=program))
