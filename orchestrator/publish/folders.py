"""The runs under a local folder, described as their uploads would be."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from device_agents.errors import UsageError
from orchestrator.publish.damage import DAMAGE, check_manifest, leave_out
from orchestrator.publish.manifest import Listed, describe, moment
from orchestrator.runfolder import PLAN, RESULT, RunFolder
from orchestrator.runfolder.document import load_document


def runs_under(folder: Path) -> Iterator[Listed]:
    """The newest first. A result is read only when its run is asked for."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder", "Name a folder of runs, or s3://BUCKET/PREFIX.")
    runs: list[tuple[tuple[datetime, int, str], RunFolder]] = []
    for place, children, files in os.walk(folder):
        children[:] = [] if PLAN in files else sorted(name for name in children if not name.startswith("."))
        if PLAN in files and RESULT in files:
            try:
                run = RunFolder.open(Path(place))
                merged = len(run.plan.provenance.get("merged_from", ()))
                runs.append(((moment(run.plan.created), merged, str(run.plan.run_id)), run))
            except DAMAGE as problem:
                leave_out(place, problem)
    listed = set()
    for (*_, run_id), run in sorted(runs, key=lambda entry: entry[0], reverse=True):
        if run_id in listed:
            continue  # a copy
        try:
            manifest = describe(run, load_document(run), {})
            check_manifest(manifest)
        except DAMAGE as problem:
            leave_out(str(run.path), problem)
            continue
        for result, case in zip(manifest["results"], run.plan.cases, strict=False):
            result["model_file"] = str(case.files["model"].path) if "model" in case.files else None
        listed.add(run_id)
        yield Listed(str(run.path), manifest)
