"""Writes the tracks of all analysers as the result's one Chrome trace."""

from collections.abc import Iterator

from orchestrator.analysis.draft import Draft
from orchestrator.formats import chrome

TRACE = "trace.json"
# Each pass is a process of its own with its own time axis. The operators' track comes first.
OPERATOR_TRACK = "Trace pass"


def analyse(draft: Draft) -> None:
    case, path = draft.folder.case, draft.folder.path / TRACE
    about = {"model": case.model, "method": case.method, "device": case.device, "result": case.id}
    chrome.write_trace(path, _encoded_events(draft), about)
    draft.artifact("trace", path)


def _encoded_events(draft: Draft) -> Iterator[str]:
    for pid, track in enumerate(sorted(draft.tracks, key=lambda track: track != OPERATOR_TRACK), 1):
        yield chrome.encode({**chrome.process_name(track), "pid": pid})
        for event in draft.tracks[track]:
            yield chrome.encode({**event, "pid": pid})
