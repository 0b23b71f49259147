"""Reads a run's `result.json`."""

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.runfolder import RESULT, RunFolder, read_json


def load_document(run: RunFolder) -> Json:
    path = run.path / RESULT
    try:
        document = read_json(path)
        if not isinstance(document.get("results"), list):
            raise ValueError("it has no list of results")
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot read {path} ({error})", "Rebuild it from the raw files with `orchestrate report`."
        ) from error
    return document


def current_document(run: RunFolder) -> Json:
    """The stored document, or one made from the raw files where a killed run left none."""
    if (run.path / RESULT).exists():
        return load_document(run)
    from orchestrator.analysis.run import analyse

    return analyse(run)
