"""Reads a run's `result.json`."""

from pathlib import Path
from typing import cast

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.catalogue.metrics import SMALLEST_FAMILY
from orchestrator.catalogue.result import Document, Result
from orchestrator.plan.model import FORMAT, Case, Pair, Plan, stored_settings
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


def plan_of(document: Document) -> Plan:
    """Stands in for a lost `plan.json`: enough to report and compare, but with no device to resume on."""
    results, sides = document["results"], ((one["base"], one["new"]) for one in document["comparisons"])
    cases = (
        Case(
            one["id"],
            one["model"],
            one["method"],
            one["device"],
            stored_settings(one["settings"]),
            {"model": HostFile(Path(one["model"]), one["hashes"].get("model") or "", 0)},
            one["variant"],
            budgets={budget["metric"]: budget["limit"] for budget in one.get("budgets", ())},
            family_size=one.get("family_size", SMALLEST_FAMILY),
        )
        for one in results
    )
    pairs = dict.fromkeys(Pair(base["case"], new["case"]) for base, new in sides if base and new)
    command, provenance = tuple(document["command"]), document["provenance"]
    return Plan(document["run_id"], document["created"], command, tuple(cases), {}, tuple(pairs), provenance)


def _require(entry: Json, keys: frozenset[str]) -> None:
    if missing := [key for key in keys if key not in entry]:
        raise ValueError(f"it lacks {min(missing)!r}")
