"""Each operator's time in each traced inference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from orchestrator.analysis.trace.recording import Place, Recording, Span


@dataclass
class Row:
    """One instruction, or one operator inside a delegate. The lists have an entry for each inference."""

    kind: str
    name: str
    calls: list[int]
    ns: list[int]
    children: dict[str, "Row"] = field(default_factory=dict)
    children_unusable: bool = False

    @property
    def self_ns(self) -> list[int]:
        if not self.children:
            return self.ns
        inside = (child.ns for child in self.children.values())
        return [whole - sum(parts) for whole, *parts in zip(self.ns, *inside, strict=True)]


class Tally:
    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.durations = [span.duration_ns for one in recordings for span in one.steady_inferences()]
        self.rows: dict[Place, Row] = {}
        spans = list(_steady_spans(recordings))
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

    @property
    def between_ns(self) -> list[int]:
        calls = (row.ns for row in self.rows.values())
        return [whole - sum(parts) for whole, *parts in zip(self.durations, *calls, strict=True)]

    def _added(self, row: Row | None, inference: int, span: Span) -> Row:
        row = row or Row(span.kind, span.name, [0] * len(self.durations), [0] * len(self.durations))
        row.calls[inference] += 1
        row.ns[inference] += span.duration_ns
        return row


def _steady_spans(recordings: Sequence[Recording]) -> Iterator[tuple[int, Span]]:
    first = 0
    for recording in recordings:
        numbers = {span.block: number for number, span in enumerate(recording.steady_inferences(), first)}
        first += len(recording.steady_inferences())
        steady = (span for span in recording.spans if span.block in numbers)
        yield from ((numbers[span.block], span) for span in sorted(steady, key=lambda span: span.logged))
