"""The terminal's account of one result: a module for each pass."""

from collections.abc import Callable

from orchestrator.catalogue.result import Result
from orchestrator.report.layout import wrap

# Takes a result, and whether there is room for detail. Gives no lines where its pass has nothing to say.
Section = Callable[[Result, bool], list[str]]


def paragraph(text: str) -> list[str]:
    return wrap(text, "  ", "    ")
