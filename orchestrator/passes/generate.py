"""The generate pass: fresh launches that each prefill a prompt and decode, several times if there is time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from orchestrator.catalogue.metrics import DECODE_RATE, FIRST_TOKEN, PREFILL_RATE
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.timing import DEFAULT_BUDGET_SECONDS, FEWEST_LAUNCHES, OVERRUN_FACTOR
from orchestrator.plan.model import Case
from orchestrator.readings.generate import PASS, SERIES, Sample, paired_steps
from orchestrator.runfolder import Launch

USUAL_LAUNCHES = 6  # the fewest whose interval assumes no distribution
MOST_GENERATIONS = 200


def collect(session: Session, case: Case) -> Iterator[None]:
    if case.language is None:
        return
    settings = case.settings
    budget = settings.time_budget or DEFAULT_BUDGET_SECONDS
    launches = settings.launches or USUAL_LAUNCHES
    spent = 0.0
    for index in range(launches):
        if settings.launches is None and index >= FEWEST_LAUNCHES and spent > budget * OVERRUN_FACTOR:
            return
        launch = _launch(session, case, index, budget / launches)
        if not launch.ok:
            return
        spent += launch.outcome["seconds"]
        yield


def collect_pair(session: Session, base: Case, new: Case) -> None:
    """Each side generates once, for its tokens. Then they take turns at whole prompts, and at tokens."""
    from orchestrator.passes import paired

    if not (base.language and new.language):
        list(zip_longest(collect(session, base), collect(session, new)))
        return
    launches = [_launch(session, case, 0, budget=0.0) for case in (base, new)]
    if not all(launch.ok for launch in launches):
        return
    sample = Sample.of_generation(launches[0].result)
    figures = {
        FIRST_TOKEN.name: sample.ttft_ms,
        PREFILL_RATE.name: sample.prefill_rate,
        DECODE_RATE.name: sample.decode_rate,
    }
    passes = ("timing", "trace") if "trace" in new.settings.passes else ("timing",)
    for step in paired_steps(base):
        sides = (
            replace(case.at_step(step), settings=replace(case.settings, passes=passes))
            for case in (base, new)
        )
        paired.collect(
            session, next(sides), next(sides), {one.name: figures[one.name] for one in SERIES[step]}
        )


def _launch(session: Session, case: Case, index: int, budget: float) -> Launch:
    """The runner counts whole generations, so --warmup is not for it, and --iterations is only a cap."""
    spec = {
        "budget_s": budget,
        "min_iterations": 1,
        "max_iterations": min(case.settings.iterations or MOST_GENERATIONS, MOST_GENERATIONS),
        "save_outputs": index == 0,
        "check": case.job.get("check") if index == 0 else None,
    }
    return session.launch(LaunchRequest(case, PASS, index, spec))
