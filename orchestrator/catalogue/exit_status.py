"""The exit statuses that scripts depend on."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.catalogue.result import Budget, Comparison, Document, Result

DONE = 0
FAILED = 1
BAD_INPUT = 2
REGRESSION = 3
INTERRUPTED = 130


def of_document(document: "Document") -> int:
    """A failure outranks a regression: the figures beside it are incomplete."""
    if search := document.get("bisect"):  # it skips the builds that fail
        return FAILED if search["state"] == "unfinished" else REGRESSION if search["candidates"] else DONE
    if any(result["status"] != "ok" for result in document["results"]):
        return FAILED
    return REGRESSION if regressions(document) or broken_budgets(document) else DONE


def regressions(document: "Document") -> list["Comparison"]:
    return [comparison for comparison in document["comparisons"] if comparison["verdict"] == "slower"]


def broken_budgets(document: "Document") -> list[tuple["Result", "Budget"]]:
    """Each with its result."""
    results = document["results"]
    return [
        (result, budget) for result in results for budget in result.get("budgets", ()) if budget["broken"]
    ]
