"""Each operator's time in each traced inference, as it would be with the cores to itself."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from orchestrator.analysis.trace.recording import Place, Recording, Span
from orchestrator.analysis.trace.together import Calls, estimate_in_place

_ENOUGH_UNDISTURBED = 5
_INSTANCE_NUMBER = re.compile(r"( #|_)\d+$")


@dataclass
class Row:
    """One instruction, or one operator inside a delegate. The lists have an entry for each inference."""

    kind: str
    name: str
    calls: list[int]
    ns: list[int]
    helpers_ns: list[int] = field(default_factory=list)
    held_up: list[bool] = field(default_factory=list)
    children: dict[str, "Row"] = field(default_factory=dict)
    children_unusable: bool = False
    cycles: list[int] = field(default_factory=list)  # in each call, if its accelerator counts them

    @property
    def self_ns(self) -> list[int]:
        if not self.children:
            return self.ns
        inside = (child.ns for child in self.children.values())
        return [whole - sum(parts) for whole, *parts in zip(self.ns, *inside, strict=True)]


class Tally:
    def __init__(self, recordings: Sequence[Recording], *, best_only: bool = False) -> None:
        """With `best_only`, enough inferences in which all threads had their cores replace the others."""
        inferences = [one.steady_inferences() for one in recordings]
        self.cores = recordings[0].cores if recordings else None
        self.elapsed_ns = [span.duration_ns for own in inferences for span in own]
        self.held_up = any(span.held_up for own in inferences for span in own)
        undisturbed = [[span for span in own if not span.held_up] for own in inferences]
        is_threaded = (self.cores or 1) > 1
        if best_only and is_threaded and sum(map(len, undisturbed)) >= _ENOUGH_UNDISTURBED:
            inferences = undisturbed
        self.durations = [span.own_ns for own in inferences for span in own]
        self.is_estimate = is_threaded and any(span.held_up for own in inferences for span in own)
        self.rows: dict[Place, Row] = {}
        spans = list(_spans_of(recordings, inferences))
        for inference, span in spans:
            if span.kind in ("kernel", "delegate"):
                self.rows[span.place] = self._added(self.rows.get(span.place), inference, span)
        for inference, span in spans:
            if span.kind == "delegate_operator" and (call := self.rows.get(span.place)):
                call.children[span.name] = self._added(call.children.get(span.name), inference, span)
                call.children_unusable |= span.own_clock
        for call in self.rows.values():
            # Times in another unit, or events that overlap, cannot be subtracted from the call.
            if call.children_unusable or (call.children and sum(call.self_ns) < 0):
                call.children, call.children_unusable = {}, True
        if self.cores and self.is_estimate:
            self._run_together(self.cores)

    @property
    def between_ns(self) -> list[int]:
        calls = (row.ns for row in self.rows.values())
        return [whole - sum(parts) for whole, *parts in zip(self.durations, *calls, strict=True)]

    def _added(self, row: Row | None, inference: int, span: Span) -> Row:
        count = len(self.durations)
        row = row or Row(span.kind, span.name, [0] * count, [0] * count, [0] * count, [False] * count)
        row.calls[inference] += 1
        row.ns[inference] += span.own_ns
        row.helpers_ns[inference] += span.helpers_ns
        row.held_up[inference] |= span.held_up
        if span.cycles >= 0:
            row.cycles.append(span.cycles)
        return row

    def _run_together(self, cores: int) -> None:
        between, rests = self.between_ns, [(call, call.self_ns) for call in self.rows.values()]
        leaves = (row for call in self.rows.values() for row in call.children.values() or [call])
        estimate_in_place(
            (Calls(type_of(one.name), one.ns, one.helpers_ns, one.held_up) for one in leaves), cores
        )
        for call, rest in rests:
            if call.children:
                call.ns = _sums([rest, *(child.ns for child in call.children.values())])
        self.durations = _sums([between, *(call.ns for call in self.rows.values())])


def type_of(name: str) -> str:
    return _INSTANCE_NUMBER.sub("", name)


def _sums(series: Sequence[Sequence[int]]) -> list[int]:
    return list(map(sum, zip(*series, strict=True)))


def _spans_of(
    recordings: Sequence[Recording], inferences: Sequence[list[Span]]
) -> Iterator[tuple[int, Span]]:
    first = 0
    for recording, own in zip(recordings, inferences, strict=True):
        numbers = {span.block: number for number, span in enumerate(own, first)}
        first += len(own)
        steady = (span for span in recording.spans if span.block in numbers)
        yield from ((numbers[span.block], span) for span in sorted(steady, key=lambda span: span.logged))
