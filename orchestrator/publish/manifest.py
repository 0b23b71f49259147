"""`manifest.json`, the last object of an upload: it marks a run complete, and is its entry in the history."""

from collections.abc import Mapping

from device_agents.contract import Json
from device_agents.files import HostFile
from orchestrator.plan.model import FORMAT
from orchestrator.report.figures import label
from orchestrator.report.metrics import measured
from orchestrator.runfolder import RunFolder

MANIFEST = "manifest.json"


def describe(run: RunFolder, document: Json, files: Mapping[str, HostFile]) -> Json:
    return {
        "format": FORMAT,
        "run_id": run.plan.run_id,
        "created": run.plan.created,
        "provenance": run.plan.provenance,
        "results": [_summary(result) for result in document["results"]],
        "files": {name: {"size": file.size, "sha256": file.sha256} for name, file in sorted(files.items())},
    }


def _summary(result: Json) -> Json:
    return {
        "label": label(result),
        "model": result["model"],
        "device": result["device"],
        "status": result["status"],
        "metrics": measured(result),
    }
