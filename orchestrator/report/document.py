"""Reads a run's `result.json`."""

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.analysis.run import analyse
from orchestrator.runfolder import RESULT, RunFolder, read_json
from orchestrator.version import VERSION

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
