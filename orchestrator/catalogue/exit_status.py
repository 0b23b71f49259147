"""The exit statuses that scripts depend on."""

from collections.abc import Mapping
from typing import Any

DONE = 0
FAILED = 1
BAD_INPUT = 2
REGRESSION = 3
INTERRUPTED = 130


def of_document(document: Mapping[str, Any]) -> int:
    """A failure outranks a regression: the figures beside it are incomplete."""
    if any(result["status"] != "ok" for result in document["results"]):
        return FAILED
    return REGRESSION if regressions(document) or broken_budgets(document) else DONE


def regressions(document: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [comparison for comparison in document["comparisons"] if comparison["verdict"] == "slower"]


def broken_budgets(document: Mapping[str, Any]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each with its result."""
    results = document["results"]
    return [
        (result, budget) for result in results for budget in result.get("budgets", ()) if budget["broken"]
    ]
