"""The files of a run that Perfetto opens, and the page that hands one over to it."""

from typing import NamedTuple
from urllib.parse import urlencode

from orchestrator.catalogue.result import Document
from orchestrator.catalogue.wording import name_of
from orchestrator.report.page import PERFETTO_SCRIPTS, build_page

OPENER = "open-trace.html"
TRACE_ARTIFACTS = {"trace": "trace", "memory_plan": "memory plan"}


class Trace(NamedTuple):
    title: str
    name: str  # its path in the run folder


def traces_of(document: Document) -> list[Trace]:
    return [
        Trace(f"{name_of(result)}: {kind}", result["artifacts"][artifact])
        for result in document["results"]
        for artifact, kind in TRACE_ARTIFACTS.items()
        if result["artifacts"].get(artifact)
    ]


def opener_page() -> str:
    return build_page((*PERFETTO_SCRIPTS, "open_trace.js"), None)


def opener_link(opener_url: str, trace_url: str, title: str) -> str:
    """The trace's address travels in the fragment, which no signature covers and no server logs."""
    return f"{opener_url}#{urlencode({'trace': trace_url, 'title': title}, errors='replace')}"
