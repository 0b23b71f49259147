"""Takes the time that other processes had out of a trace, by the runner's notes on its threads."""

from dataclasses import dataclass

import numpy as np

from device_agents.contract import Json
from orchestrator.formats.etdump_timeline import Timeline

_WAKING = 0.15  # of a stretch: what threads wait for a core on an idle device too
_UNWATCHED_NS = 500_000


@dataclass(frozen=True)
class OwnTimes:
    """Nanoseconds, for each row of an ETDump."""

    caller: list[int]  # its duration, without the waits for a core and the runner's notes
    helpers: list[int]  # what the pool's other threads worked meanwhile
    held_up: list[bool]  # whether a thread waited for a core


def own_times(timeline: Timeline, waits: Json) -> OwnTimes:
    edges = np.stack([timeline.start, timeline.start + timeline.duration])
    notes = np.array(waits["notes"], np.int64).reshape(-1, 8)
    if len(notes) < 2:
        return OwnTimes(timeline.duration.tolist(), [0] * edges.shape[1], [False] * edges.shape[1])
    prompted, read_from, noted = (notes[:, :3] - timeline.origin).T
    caller, helpers, caller_queued, helpers_queued = np.diff(notes[:, 3:7], axis=0).T
    starts, ends, reading = noted[:-1], prompted[1:], (noted - read_from)[1:]
    reading = np.minimum(reading, 2 * np.median(reading))  # a longer one was itself held up

    # Asleep, the caller waits for a thread that has no core, or else for the model's own accelerator or file.
    asleep = np.maximum(np.diff(noted) - caller - caller_queued, 0)
    still_queued = notes[1:, 7] > 0
    own = caller - reading + np.where(still_queued, 0, np.maximum(asleep - helpers_queued, 0))
    # A wait outlasts the time between notes, so it fell after the last event before the next note.
    moments = np.unique(edges)
    latest = np.clip(moments[np.maximum(np.searchsorted(moments, ends) - 1, 0)], starts, ends)
    lost = np.clip(ends - starts - own, 0, ends - latest)

    knots = np.column_stack([starts, latest, ends]).ravel()
    steps = np.column_stack([starts - prompted[:-1], np.zeros_like(lost), lost]).ravel()
    knots, steps = np.r_[prompted[0], knots, noted[-1]], np.r_[0, steps, noted[-1] - prompted[-1]]
    own_edges = edges - np.rint(np.interp(edges, knots, np.cumsum(steps)))
    own_notes = noted - np.interp(noted, knots, np.cumsum(steps))
    # They work on while the caller takes a note, which is part of no event.
    helped = helpers * np.where(own > 0, own / np.maximum(own + reading, 1), 0)
    helped_edges = np.rint(np.interp(own_edges, own_notes, np.r_[0, np.cumsum(helped)]))
    waited = still_queued | (caller_queued + helpers_queued > _WAKING * (ends - starts))
    # Events long after a note, with no other between, are of inferences that the runner did not watch.
    waits_so_far = np.r_[0, np.cumsum(waited & (latest - starts < _UNWATCHED_NS * waits["cores"]))]
    first = np.clip(np.searchsorted(prompted, edges[0], "right") - 1, 0, len(waited))
    last = np.clip(np.searchsorted(prompted, edges[1]), 0, len(waited))
    return OwnTimes(
        (own_edges[1] - own_edges[0]).astype(np.int64).tolist(),
        (helped_edges[1] - helped_edges[0]).astype(np.int64).tolist(),
        (waits_so_far[last] > waits_so_far[first]).tolist(),
    )
