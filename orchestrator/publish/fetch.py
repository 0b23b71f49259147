"""Opens a run wherever it is."""

import os
from pathlib import Path

from orchestrator.runfolder import RunFolder
from orchestrator.storage.location import SCHEME

RUN_HELP = (
    "a run folder, s3://BUCKET/PREFIX/RUN_ID, or a prefix or folder of runs with @BRANCH or @COMMIT "
    "for the latest run of that"
)


def open_run(location: str, other_than: str | None = None) -> RunFolder:
    """`other_than` is a run id that the latest must not be, so that no run is compared with itself."""
    if location.startswith(SCHEME):
        from orchestrator.publish.stored import download_run

        return RunFolder.open(download_run(location, other_than))
    folder, _, name = location.rpartition("@")
    if name and not os.path.lexists(location) and os.path.isdir(folder):
        from orchestrator.publish.choice import latest_of
        from orchestrator.publish.folders import runs_under

        location = latest_of(runs_under(Path(folder)), folder, name, other_than).url
    return RunFolder.open(Path(location))
