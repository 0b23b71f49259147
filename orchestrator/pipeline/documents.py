"""A run's result: as stored, or analysed anew."""

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.analysis import run as analysis
from orchestrator.pipeline.passes import ANALYSERS
from orchestrator.runfolder import RESULT, RunFolder
from orchestrator.runfolder.document import load_document
from orchestrator.version import VERSION


def analyse(run: RunFolder) -> Json:
    """Writes `result.json` and returns it."""
    return analysis.analyse(run, ANALYSERS)


def current_document(run: RunFolder) -> Json:
    """The stored document, or one made from the raw files where a killed run left none."""
    return load_document(run) if (run.path / RESULT).exists() else analyse(run)


def refreshed_document(run: RunFolder) -> Json:
    """Analyses the run again, unless that would give the derived files that it already has."""
    try:
        document = load_document(run)
    except UsageError:
        return analyse(run)
    written = (run.path / RESULT).stat().st_mtime_ns
    artifacts = (run.path / path for result in document["results"] for path in result["artifacts"].values())
    raw = (path for case in run.plan.cases for path in (run.of(case).raw, *run.of(case).raw.rglob("*")))
    fresh = (
        document["ptebench"] == VERSION
        and all(path.exists() for path in artifacts)
        and all(path.exists() and path.stat().st_mtime_ns <= written for path in raw)
    )
    return document if fresh else analyse(run)
