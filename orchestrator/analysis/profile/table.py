"""The operator table. Every nanosecond of an inference is the self time of exactly one row."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from device_agents.errors import Problem
from orchestrator.analysis.profile.recording import Counts, Place, Recording, Span, place_id
from orchestrator.catalogue.result.common import Counters
from orchestrator.catalogue.result.profile import Operator, OperatorType, Profile
from orchestrator.statistics.summaries import heaviest

MOST_INSTANCES = 200
MOST_CHILDREN = 300  # over all delegates
BETWEEN_INSTRUCTIONS = "Runtime between instructions"
_INSTANCE_NUMBER = re.compile(r" #\d+$")
# Views and size arithmetic, which no backend could take over.
_BOOKKEEPING = ("executorch_prim::", "aten::sym_")


@dataclass
class _Sum:
    """Of one instruction, or of one operator inside a delegate, over the chosen inferences."""

    kind: str
    name: str
    calls: int = 0
    ns: int = 0
    children: dict[str, "_Sum"] = field(default_factory=dict)
    children_unusable: bool = False

    def add(self, span: Span) -> None:
        self.calls += 1
        self.ns += span.duration_ns

    @property
    def self_ns(self) -> int:
        return self.ns - sum(child.ns for child in self.children.values())


@dataclass(frozen=True)
class _Scale:
    inferences: int
    total_ns: int

    def ms(self, ns: int) -> float:
        return round(ns / self.inferences / 1e6, 9)

    def calls(self, calls: int) -> float:
        return calls // self.inferences if calls % self.inferences == 0 else calls / self.inferences

    def share(self, ns: int) -> float | None:
        return ns / self.total_ns if self.total_ns else None


def operator_table(recording: Recording) -> Profile:
    traced = recording.steady_inferences()
    if not traced:
        raise Problem("The ETDump holds no inference", "Measure this model again.")
    chosen = _middle_half(traced)
    scale = _Scale(len(chosen), sum(inference.duration_ns for inference in chosen))
    sums = _sum_instructions(recording, {inference.block for inference in chosen})
    kernel_ns = sum(one.ns for one in sums.values() if one.kind == "kernel")
    delegated_ns = sum(one.ns for one in sums.values() if one.kind == "delegate")
    between_ns = max(scale.total_ns - kernel_ns - delegated_ns, 0)
    by_type = _by_type(sums, recording, between_ns, scale)
    has_delegate = any(one.kind == "delegate" for one in sums.values())
    return {
        "inferences": len(traced),
        "inference_ms": scale.ms(scale.total_ns),
        "delegated_share": scale.share(delegated_ns),
        "kernel_share": scale.share(kernel_ns),
        "unattributed_ms": scale.ms(between_ns),
        "unattributed_share": scale.share(between_ns),
        "omitted": 0,
        "operators": [_instance(place, one, recording, scale) for place, one in sorted(sums.items())],
        "by_type": by_type,
        "fallbacks": [
            {
                "name": row["name"],
                "instances": row["instances"],
                "self_ms": row["self_ms"],
                "share": row["share"],
            }
            for row in by_type
            if has_delegate and row["kind"] == "kernel" and not row["name"].startswith(_BOOKKEEPING)
        ],
        "overhead_ci95": None,
        "notes": [],
    }


def abridge(profile: Profile) -> Profile:
    """Keeps the heaviest instances, and the heaviest operators inside delegates, in their order."""
    rows = heaviest(profile["operators"], lambda row: row["total_ms"], MOST_INSTANCES)
    children = [child for row in rows for child in row["children"]]
    kept = {id(child) for child in heaviest(children, lambda child: child["self_ms"], MOST_CHILDREN)}
    abridged: list[Operator] = []
    for row in rows:
        shown = [child for child in row["children"] if id(child) in kept]
        abridged.append({**row, "children": shown, "children_omitted": len(row["children"]) - len(shown)})
    return {**profile, "operators": abridged, "omitted": len(profile["operators"]) - len(rows)}


def _middle_half(inferences: list[Span]) -> list[Span]:
    """Means over these add up, as medians would not, and an interrupted inference is not among them."""
    ranked = sorted(inferences, key=lambda inference: inference.duration_ns)
    dropped = (len(ranked) + 1) // 4
    return ranked[dropped : len(ranked) - dropped]


def _sum_instructions(recording: Recording, blocks: set[int]) -> dict[Place, _Sum]:
    spans = sorted((span for span in recording.spans if span.block in blocks), key=lambda span: span.logged)
    sums: dict[Place, _Sum] = {}
    for span in spans:
        if span.kind in ("kernel", "delegate"):
            sums.setdefault(span.place, _Sum(span.kind, span.name)).add(span)
    for span in spans:
        if span.kind == "delegate_operator" and (call := sums.get(span.place)):
            call.children.setdefault(span.name, _Sum(span.kind, span.name)).add(span)
            call.children_unusable |= span.own_clock
    for call in sums.values():
        # Times in another unit, or events that overlap, cannot be subtracted from the call.
        if call.children_unusable or call.self_ns < 0:
            call.children, call.children_unusable = {}, True
    return sums


def _instance(place: Place, one: _Sum, recording: Recording, scale: _Scale) -> Operator:
    counts = recording.counters.get(place)
    row: Operator = {
        "id": place_id(place),
        "name": one.name,
        "kind": one.kind,
        "calls": scale.calls(one.calls),
        "total_ms": scale.ms(one.ns),
        "self_ms": scale.ms(one.self_ns),
        "share": scale.share(one.ns),
        "counters": _with_ratios([counts]),
        "children": [
            {
                "name": child.name,
                "type": _type_of(child),
                "calls": scale.calls(child.calls),
                "self_ms": scale.ms(child.ns),
                "share": scale.share(child.ns),
            }
            for child in one.children.values()
        ],
        "children_omitted": 0,
    }
    if one.children_unusable:
        row["children_unusable"] = True
    return {**row, **recording.details.get(place[1], {})}


def _type_of(child: _Sum) -> str:
    return _INSTANCE_NUMBER.sub("", child.name)


def _by_type(
    sums: dict[Place, _Sum], recording: Recording, between_ns: int, scale: _Scale
) -> list[OperatorType]:
    groups: dict[tuple[str, str | None, str], list[tuple[_Sum, Counts | None]]] = defaultdict(list)
    for place, one in sums.items():
        backend = one.name if one.kind == "delegate" else None
        groups[one.kind, backend, one.name].append((one, recording.counters.get(place)))
        for child in one.children.values():
            groups[child.kind, backend, _type_of(child)].append((child, None))
    between = _Sum("unattributed", BETWEEN_INSTRUCTIONS, scale.inferences, between_ns)
    groups[between.kind, None, between.name].append((between, None))

    def rows() -> Iterator[OperatorType]:
        for (kind, backend, name), members in groups.items():
            self_ns = sum(one.self_ns for one, _ in members)
            yield {
                "name": name,
                "kind": kind,
                "backend": backend,
                "instances": len(members),
                "calls": scale.calls(sum(one.calls for one, _ in members)),
                "self_ms": scale.ms(self_ns),
                "share": scale.share(self_ns),
                "counters": _with_ratios([counts for _, counts in members]),
            }

    return sorted(rows(), key=lambda row: -row["self_ms"])


def _with_ratios(parts: Sequence[Counts | None]) -> Counters | None:
    """The parts' sum, with IPC and miss rates. An event that any part lacks has no sum."""
    events = dict.fromkeys(event for counts in parts for event in counts or ())
    if not events:
        return None
    from orchestrator.analysis.counters import derive

    total: dict[str, float | None] = {}
    for event in events:
        known = [value for counts in parts if counts and (value := counts.get(event)) is not None]
        total[event] = sum(known) if len(known) == len(parts) else None
    return {**total, **derive(total)}
