"""`manifest.json`, the last object of an upload: it marks a run complete, and is its entry in the history."""

from collections.abc import Mapping

from device_agents.contract import Json
from device_agents.files import HostFile
from orchestrator.catalogue.figures import xnnpack_timing
from orchestrator.catalogue.metrics import measured
from orchestrator.catalogue.result import Document, Result
from orchestrator.plan.model import FORMAT
from orchestrator.runfolder import RunFolder

MANIFEST = "manifest.json"


def describe(run: RunFolder, document: Document, files: Mapping[str, HostFile]) -> Json:
    return {
        "format": FORMAT,
        "run_id": run.plan.run_id,
        "created": run.plan.created,
        "provenance": run.plan.provenance,
        "results": [_summary(result) for result in document["results"]],
        "files": {name: {"size": file.size, "sha256": file.sha256} for name, file in sorted(files.items())},
    }


def _summary(result: Result) -> Json:
    return {
        "label": result["label"],
        "model": result["model"],
        "device": result["device"],
        "status": result["status"],
        "metrics": measured(result),
        "xnnpack_timing": xnnpack_timing(result),
    }
