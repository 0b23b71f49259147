"""The runs under a local folder, described as their uploads would be."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from device_agents.errors import UsageError
from orchestrator.catalogue.text import printable
from orchestrator.publish.manifest import Listed, describe
from orchestrator.runfolder import PLAN, RESULT, RunFolder
from orchestrator.runfolder.document import load_document


def runs_under(folder: Path) -> Iterator[Listed]:
    """The newest first. A result is read only when its run is asked for."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder", "Name a folder of runs, or s3://BUCKET/PREFIX.")
    runs: dict[str, RunFolder] = {}
    for place, children, files in os.walk(folder):
        children[:] = [] if PLAN in files else sorted(name for name in children if not name.startswith("."))
        if PLAN in files and RESULT in files:
            try:
                run = RunFolder.open(Path(place))
                runs.setdefault(run.plan.run_id, run)
            except UsageError as problem:
                _leave_out(problem)
    for run in sorted(runs.values(), key=lambda run: (run.plan.created, run.plan.run_id), reverse=True):
        try:
            manifest = describe(run, load_document(run), {})
        except UsageError as problem:
            _leave_out(problem)
            continue
        for result, case in zip(manifest["results"], run.plan.cases, strict=False):
            result["model_file"] = str(case.files["model"].path) if case.files else None
        yield Listed(str(run.path), manifest)


def _leave_out(problem: UsageError) -> None:
    print(printable(f"warning: {problem.message}, so it is left out. {problem.remedy}"), file=sys.stderr)
