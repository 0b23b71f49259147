"""Opens a run wherever it is."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from device_agents.contract import Json
from orchestrator.runfolder import RunFolder
from orchestrator.storage.location import SCHEME

RUN_HELP = (
    "a run folder, s3://BUCKET/PREFIX/RUN_ID, or a prefix or folder of runs with @BRANCH or @COMMIT "
    "for the latest run of that"
)


class Candidate(NamedTuple):
    sound: set[tuple[str, str]]  # the label and device of each result that did not fail, where that is known
    path: Callable[[], Path]

    def open(self) -> RunFolder:
        return RunFolder.open(self.path())


def open_run(location: str) -> RunFolder:
    return next(candidates(location)).open()


def candidates(location: str, other_than: str | None = None) -> Iterator[Candidate]:
    """The runs that it names, the newest first. A branch's leave out the run `other_than`."""
    folder, _, name = location.rpartition("@")
    if location.startswith(SCHEME):
        from orchestrator.publish.stored import stored_runs

        yield from (Candidate(_sound(run.manifest), path) for run, path in stored_runs(location, other_than))
    elif name and not os.path.lexists(location) and os.path.isdir(folder):
        from orchestrator.publish.choice import runs_of
        from orchestrator.publish.folders import runs_under

        for listed in runs_of(runs_under(Path(folder)), folder, name, other_than):
            yield Candidate(_sound(listed.manifest), partial(Path, listed.url))
    else:
        yield Candidate(set(), partial(Path, location))


def _sound(manifest: Json) -> set[tuple[str, str]]:
    return {(one["label"], one["device"]) for one in manifest["results"] if one["status"] == "ok"}
