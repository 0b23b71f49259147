"""`manifest.json`, the last object of an upload: it marks a run complete, and is its entry in the history."""

from collections.abc import Mapping
from pathlib import Path

from device_agents.contract import Json
from device_agents.files import HostFile
from orchestrator.plan.model import FORMAT
from orchestrator.report.figures import label, lookup
from orchestrator.report.metrics import METRICS
from orchestrator.runfolder import PLAN, REPORT, RESULT, RunFolder

MANIFEST = "manifest.json"


def run_files(run: RunFolder) -> dict[str, Path]:
    """The run's own files by name. Whatever else lies in its folder, or is linked from it, stays private."""
    paths = [run.path / PLAN, run.path / RESULT, run.path / REPORT, *sorted((run.path / "cases").rglob("*"))]
    named = {path.relative_to(run.path).as_posix(): path for path in paths}
    return {name: path for name, path in named.items() if "/." not in name and _is_plain_file(path)}


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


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
        "device": result["device"],
        "status": result["status"],
        "metrics": {metric.name: value for metric in METRICS if (value := metric.of(result)) is not None},
        "latency_ci95": lookup(result, "latency_ms.ci95"),
    }
