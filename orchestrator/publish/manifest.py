"""`manifest.json`, the last object of an upload: it marks a run complete, and is its entry in the history."""

from collections.abc import Mapping
from dataclasses import dataclass

from device_agents.contract import Json
from device_agents.files import HostFile
from orchestrator.catalogue.figures import lookup, xnnpack_timing
from orchestrator.catalogue.metrics import measured
from orchestrator.catalogue.result import Document, Result
from orchestrator.plan.model import FORMAT
from orchestrator.runfolder import RunFolder

MANIFEST = "manifest.json"
_LONGEST_ERROR = 300


@dataclass(frozen=True)
class Listed:
    """A run, wherever it is."""

    url: str
    manifest: Json

    @property
    def branch(self) -> str | None:
        """A pull request is its own branch, `pr/N`: a fork may call its branch `main` too."""
        provenance = self.manifest["provenance"]
        number = (provenance.get("ci") or {}).get("pull_request")
        return f"pr/{number}" if number else provenance.get("branch")


def describe(run: RunFolder, document: Document, files: Mapping[str, HostFile]) -> Json:
    return {
        "format": FORMAT,
        "run_id": run.plan.run_id,
        "created": run.plan.created,
        "provenance": run.plan.provenance,
        "results": [summarise(result) for result in document["results"]],
        "files": {name: {"size": file.size, "sha256": file.sha256} for name, file in sorted(files.items())},
    }


def summarise(result: Result) -> Json:
    files = [
        digest for role, digest in result["hashes"].items() if role.partition(".")[0] in ("model", "data")
    ]
    return {
        "label": result["label"],
        "model": result["model"],
        "device": result["device"],
        "status": result["status"],
        "metrics": measured(result),
        "xnnpack_timing": xnnpack_timing(result),
        "error": result["error"] and result["error"][:_LONGEST_ERROR],
        "setup": {
            "model": files,
            "runner": result["hashes"].get("runner"),
            "executorch": lookup(result, "runner.executorch"),
            "os": lookup(result, "device_info.os"),
        },
    }
