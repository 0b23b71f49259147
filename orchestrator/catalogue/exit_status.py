"""The exit statuses that scripts depend on."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.catalogue.result import Document

DONE = 0
FAILED = 1
BAD_INPUT = 2
REGRESSION = 3
INTERRUPTED = 130


def of_document(document: "Document") -> int:
    from orchestrator.catalogue.answer import answer

    return {"failed": FAILED, "regression": REGRESSION}.get(answer(document)["kind"], DONE)
