"""Reads a run's `result.json`."""

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.runfolder import RESULT, RunFolder, read_json

_KEYS = ("run_id", "created", "ptebench", "command", "provenance", "results", "comparisons")
_RESULT_KEYS = ("id", "model", "device", "status", "warnings", "latency_ms", "memory", "artifacts")


def load_document(run: RunFolder) -> Json:
    path = run.path / RESULT
    planned = {case.id for case in run.plan.cases}
    try:
        document = read_json(path)
        _require(document, _KEYS)
        for result in document["results"]:
            _require(result, _RESULT_KEYS)
            if result["id"] not in planned:
                raise ValueError(f"the plan has no case {result['id']!r}")
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(
            f"Cannot read {path} ({error})", "Rebuild it from the raw files with `orchestrate report RUN`."
        ) from error
    return document


def _require(entry: Json, keys: tuple[str, ...]) -> None:
    if missing := [key for key in keys if key not in entry]:
        raise ValueError(f"it lacks {missing[0]!r}")
