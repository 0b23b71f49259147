"""The trace pass: one launch, in which traced and untraced inferences take turns, and the device's limits."""

from device_agents.contract import Json
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.operator_details import describe
from orchestrator.plan.model import Case
from orchestrator.readings.simulation import simulator_on
from orchestrator.readings.trace import DETAILS_NOTE, FEWEST_FLOPS, LIMITS_PASS
from orchestrator.readings.work import arithmetic, inner_operators

BUDGET_SECONDS = 1.0
LONGEST_SECONDS = 4.0  # for a model too slow to give enough pairs within the budget
SIMULATED_INFERENCES = 3  # each takes seconds, and their median sheds a stall of the host


def collect(session: Session, case: Case) -> None:
    if not session.runner(case).tracer:
        return
    settings = case.settings
    # A short --time-budget or --timeout is meant for this pass too.
    longest = min(LONGEST_SECONDS, settings.time_budget or LONGEST_SECONDS, settings.timeout / 4)
    spec = {
        "iterations": settings.iterations,
        "warmup": settings.warmup,
        "budget_s": min(BUDGET_SECONDS, longest),
        "longest_s": longest,
    }
    if simulator_on(session.info.arch, case):
        spec |= {"iterations": SIMULATED_INFERENCES, "warmup": 0}
    launch = session.launch(LaunchRequest(case, "trace", 0, spec))
    result = launch.result if launch.ok else {}
    with session.monitor.host_work():
        session.folder(case).add_note(DETAILS_NOTE, describe(case, result))
    _measure_limits(session, case, result)


def _measure_limits(session: Session, case: Case, traced: Json) -> None:
    works = [work for _, _, work in inner_operators(traced)]
    if sum(work["flops"] for work in works) >= FEWEST_FLOPS:
        spec = {"arithmetic": sorted(set(map(arithmetic, works)))}
        session.launch(LaunchRequest(case, LIMITS_PASS, 0, spec))
