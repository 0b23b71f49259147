"""Opens a run wherever it is."""

from pathlib import Path

from orchestrator.runfolder import RunFolder
from orchestrator.storage.location import SCHEME

RUN_HELP = "a run folder, s3://BUCKET/PREFIX/RUN_ID, or s3://BUCKET/PREFIX@BRANCH for its latest run"


def open_run(location: str, other_than: str | None = None) -> RunFolder:
    """A folder, `s3://BUCKET/PREFIX/RUN_ID`, or `s3://BUCKET/PREFIX@BRANCH` for that branch's latest run.

    `other_than` is a run id that a branch's latest must not be, so that no run is compared with itself.
    """
    if not location.startswith(SCHEME):
        return RunFolder.open(Path(location))
    from orchestrator.publish.stored import download_run

    return RunFolder.open(download_run(location, other_than))
