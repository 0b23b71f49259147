"""Writes the tracks of all analysers as the result's one Chrome trace."""

from collections.abc import Iterator
from itertools import islice

from orchestrator.analysis.draft import Draft
from orchestrator.formats import chrome

TRACE = "trace.json"
# Each pass is a process of its own with its own time axis. The operators' track comes first.
OPERATOR_TRACK = "Trace pass"
_EVENTS_AT_ONCE = 2048  # encoding them one by one takes several times as long


def analyse(draft: Draft) -> None:
    case = draft.folder.case
    about = {"model": case.model, "method": case.method, "device": case.device, "result": case.id}
    chrome.write_trace(draft.derived("trace", TRACE), _encoded_events(draft), about)


def _encoded_events(draft: Draft) -> Iterator[str]:
    for pid, track in enumerate(
        sorted(draft.tracks, key=lambda track: not track.startswith(OPERATOR_TRACK)), 1
    ):
        yield chrome.encode({**chrome.process_name(track), "pid": pid})
        events = iter(draft.tracks[track])
        while batch := list(islice(events, _EVENTS_AT_ONCE)):
            if plain := [{**event, "pid": pid} for event in batch if not isinstance(event, str)]:
                yield chrome.encode(plain)[1:-1]
            if encoded := [f'{{{event},"pid":{pid}}}' for event in batch if isinstance(event, str)]:
                yield ",".join(encoded)
