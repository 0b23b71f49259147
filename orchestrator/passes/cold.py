"""The cold pass: a few fresh processes, each started with none of its files in the page cache."""

from collections.abc import Iterator
from itertools import takewhile, zip_longest

from device_agents.bundle import RunnerBundle
from device_agents.contract import Json
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.plan.model import Case

MOST_LAUNCHES = 3
_ENOUGH_SECONDS = 30.0  # a start this slow is not repeated
_BUNDLE_MARK = "@BUNDLE@"


def collect(session: Session, case: Case) -> Iterator[None]:
    if session.info.platform in ("macos", "ios"):
        return
    settings = case.settings
    spec = {
        **_how_to_start(session.runner(case).for_job(case.job)),
        **({"step": "prompt", "depth": 0} if case.language else {}),
        "start_deadline_s": settings.timeout,
        "leave_page_cache": True,
        "reset_state_every": None,  # one inference needs no copy of the state
    }
    for index in range(min(settings.launches or MOST_LAUNCHES, MOST_LAUNCHES)):
        # Copying and dropping the files get a --timeout of their own.
        launch = session.launch(LaunchRequest(case, "cold", index, spec, lasts_s=settings.timeout))
        if not launch.ok or "obstacle" in launch.result:
            return
        if settings.launches is None and launch.outcome["seconds"] > _ENOUGH_SECONDS:
            return
        yield


def collect_pair(session: Session, base: Case, new: Case) -> None:
    list(zip_longest(collect(session, base), collect(session, new)))


def _how_to_start(runner: RunnerBundle) -> Json:
    """The runner sets the variables itself, so that starting `env` is not timed."""
    words = runner.command(_BUNDLE_MARK)
    prelude = list(takewhile(lambda word: not word.startswith(_BUNDLE_MARK), words))
    other_programs = {path for name, path in runner.programs.items() if name != "default"}
    return {
        "bundle_mark": _BUNDLE_MARK,
        "bundle_files": sorted(runner.files.keys() - other_programs),
        "variables": dict(word.split("=", 1) for word in prelude[1:]),
        "command": words[len(prelude) :],
    }
