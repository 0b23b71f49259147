"""Reads a run's `result.json`."""

from typing import cast

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.catalogue.result import Document, Result
from orchestrator.plan.model import FORMAT
from orchestrator.runfolder import RESULT, RunFolder, read_json


class NewerFormat(UsageError):
    """A later release wrote it, so this one must neither read nor replace it."""


def load_document(run: RunFolder) -> Document:
    path = run.path / RESULT
    try:
        document = read_json(path)
        if document.get("format", FORMAT) > FORMAT:
            raise NewerFormat(f"{path} was written in format {document['format']}", "Upgrade ptebench.")
        _require(document, Document.__required_keys__)
        for result in document["results"]:
            _require(result, Result.__required_keys__)
        planned = {case.id for case in run.plan.cases}
        if strays := {result["id"] for result in document["results"]} - planned:
            raise ValueError(f"the plan has no case {min(strays)!r}")
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(
            f"Cannot read {path} ({error})", "Rebuild it from the raw files with `orchestrate report RUN`."
        ) from error
    return cast(Document, document)


def stored_document(run: RunFolder) -> Document | None:
    """None where there is none to read. Raises `NewerFormat`."""
    try:
        return load_document(run)
    except NewerFormat:
        raise
    except UsageError:
        return None


def stored_results(document: Document | None) -> dict[str, Result]:
    return {result["id"]: result for result in document["results"]} if document else {}


def _require(entry: Json, keys: frozenset[str]) -> None:
    if missing := [key for key in keys if key not in entry]:
        raise ValueError(f"it lacks {min(missing)!r}")
