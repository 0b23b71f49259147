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
    results = document["results"]
    if any(result["status"] != "ok" for result in results):
        return FAILED
    slower = any(comparison["verdict"] == "slower" for comparison in document["comparisons"])
    over_budget = any(budget["broken"] for result in results for budget in result.get("budgets", ()))
    return REGRESSION if slower or over_budget else DONE
