"""The timing pass: several fresh launches, which share a time budget."""

from collections.abc import Iterator

from device_agents.contract import Json
from orchestrator.catalogue.passes import SAME_INPUTS
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.plan.model import Case
from orchestrator.readings.simulation import simulator_on

DEFAULT_BUDGET_SECONDS = 4.0
USUAL_LAUNCHES = 10
FEWEST_LAUNCHES = 3
# A slow model overruns its share, because every launch needs a few inferences. This ends its launches.
OVERRUN_FACTOR = 8
# Outputs without a reference are kept only for `compare`, so large ones are not worth their transfer.
LARGEST_UNCHECKED = 4 * 2**20
_FOR_OUTPUTS = {"pass": "timing", "warmup": 0, "iterations": 1, "save_outputs": True}


def collect(session: Session, case: Case) -> Iterator[None]:
    if simulator_on(session.info.arch, case):
        session.launch(LaunchRequest(case, SAME_INPUTS, 0, _FOR_OUTPUTS))
        return
    settings = case.settings
    budget = settings.time_budget or DEFAULT_BUDGET_SECONDS
    launches = settings.launches or USUAL_LAUNCHES
    spec = {"iterations": settings.iterations, "warmup": settings.warmup, "budget_s": budget / launches}
    spent = 0.0
    for index in range(launches):
        if settings.launches is None and index >= FEWEST_LAUNCHES and spent > budget * OVERRUN_FACTOR:
            return
        saving = {
            "save_outputs": index == 0,
            "largest_output": None if case.attachments else LARGEST_UNCHECKED,
        }
        launch = session.launch(LaunchRequest(case, "timing", index, {**spec, **saving}))
        if not launch.ok:
            return
        spent += _seconds_in_model(launch.result)
        yield


def collect_pair(session: Session, base: Case, new: Case) -> None:
    from orchestrator.passes import paired

    paired.collect(session, base, new)


def _seconds_in_model(result: Json) -> float:
    once = result["load_ns"] + result["first_inference_ns"]
    return float(once + sum(result["warmup_ns"]) + sum(result["latency_ns"])) / 1e9
