"""The answer in one line, for the top of a page and of a comment, and the end of the terminal's summary."""

from typing import NamedTuple

from orchestrator.catalogue.answer import findings
from orchestrator.catalogue.result import Document
from orchestrator.catalogue.result.conditions import Kind

_TONES: dict[Kind, str] = {"failed": "bad", "regression": "bad", "undecided": "warn", "pass": "good"}
_OF_A_CHANGE: dict[Kind, str] = {
    "failed": "Do not merge: something failed, or could not be checked",
    "regression": "Do not merge",
    "undecided": "Not decided: this run cannot say that it is safe to merge",
    "pass": "Safe to merge",
}
_OF_A_RUN: dict[Kind, str] = {
    "failed": "Failed: something could not be measured or checked",
    "regression": "Regression",
    "undecided": "Not decided: the outputs are in doubt",
    "pass": "Passed",
}


class Headline(NamedTuple):
    kind: Kind
    tone: str
    headline: str
    reasons: list[str]  # the gravest first


def headline(document: Document) -> Headline | None:
    """None for a run that only measured, where there is nothing to pass."""
    found = findings(document)
    kind = found[0].kind
    is_change = "bisect" not in document and (bool(document["comparisons"]) or "base_suite" in document)
    has_budgets = any(result.get("budgets") for result in document["results"])
    if kind == "pass" and not (is_change or has_budgets or "bisect" in document):
        return None
    text = (_OF_A_CHANGE if is_change else _OF_A_RUN)[kind]
    if is_change and kind == "undecided" and found[0].of_outputs:
        text = "Check the outputs before you merge"
    return Headline(kind, _TONES[kind], text, list(dict.fromkeys(finding.text for finding in found)))
