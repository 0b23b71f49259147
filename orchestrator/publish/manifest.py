"""`manifest.json`, the last object of an upload: it marks a run complete, and is its entry in the history."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from device_agents.contract import Json
from device_agents.host.files import HostFile
from orchestrator.catalogue.answer import answer
from orchestrator.catalogue.conditions import conditions_of
from orchestrator.catalogue.figures import lookup, xnnpack_timing
from orchestrator.catalogue.metrics import METRICS, measured
from orchestrator.catalogue.result import Document, Result
from orchestrator.plan.model import FORMAT
from orchestrator.runfolder import RunFolder

MANIFEST = "manifest.json"
_LONGEST_ERROR = 300
_MOST_REASONS = 5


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

    @property
    def sources(self) -> set[str]:
        """The runs that were merged into this one."""
        return set(self.manifest["provenance"].get("merged_from") or ())

    @property
    def recency(self) -> tuple[datetime, int]:
        """A merge may fall in the same second as its last shard."""
        return moment(self.manifest["created"]), len(self.sources)


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


def each_once(newest_first: Iterable[Listed]) -> Iterator[Listed]:
    """Without the runs, and the earlier merges, that a merged run holds."""
    held: set[str] = set()
    for run in newest_first:
        if run.manifest["run_id"] not in held and not (run.sources and run.sources <= held):
            yield run
        held |= {run.manifest["run_id"], *run.sources}


def describe(run: RunFolder, document: Document, files: Mapping[str, HostFile]) -> Json:
    return {
        "format": FORMAT,
        "run_id": run.plan.run_id,
        "created": run.plan.created,
        "provenance": run.plan.provenance,
        **findings_of(document),
        "files": {name: {"size": file.size, "sha256": file.sha256} for name, file in sorted(files.items())},
    }


def findings_of(document: Document) -> Json:
    """The part of a manifest that comes from `result.json`, of any release."""
    given = document.get("answer") or answer(document)
    reasons = [reason[:_LONGEST_ERROR] for reason in given["reasons"][:_MOST_REASONS]]
    return {
        "answer": {"kind": given["kind"], "reasons": reasons},
        "results": [_summarise(result) for result in document["results"]],
    }


def _summarise(result: Result) -> Json:
    conditions = conditions_of(result)
    return {
        "label": result["label"],
        "model": result["model"],
        "method": result["method"],
        "device": result["device"],
        "shape": result["settings"].get("shape"),
        "status": result["status"],
        "metrics": measured(result),
        "intervals": {metric.name: bounds for metric in METRICS if (bounds := metric.interval(result))},
        "broken_budgets": sum(bool(budget["broken"]) for budget in result.get("budgets", ())),
        "conditions": conditions,
        "xnnpack_timing": xnnpack_timing(result),
        "error": result["error"] and result["error"][:_LONGEST_ERROR],
        "setup": {
            "model": conditions["chosen"]["model"],
            "runner": result["hashes"].get("runner"),
            "executorch": lookup(result, "runner.executorch"),
            "os": lookup(result, "device_info.os"),
        },
    }
