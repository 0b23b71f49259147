"""The operator table. Every nanosecond of an inference is the self time of exactly one row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from device_agents.errors import Problem
from orchestrator.analysis.trace.facts import Facts
from orchestrator.analysis.trace.recording import Counts, Place, place_id
from orchestrator.analysis.trace.tally import Row, Tally, type_of
from orchestrator.catalogue.result.common import Counters
from orchestrator.catalogue.result.trace import InnerOperator, Operator, OperatorType, Profile
from orchestrator.formats.program import NO_FALLBACKS
from orchestrator.statistics.summaries import heaviest, median

MOST_INSTANCES = 200
MOST_CHILDREN = 300  # over all delegates
MOST_MODULES = 500
BETWEEN_INSTRUCTIONS = "Runtime between instructions"


class _Typical:
    """Each row's median, which a stall cannot move. An inference's time is then the sum of its rows."""

    def __init__(self, tally: Tally, by_layer: bool) -> None:
        self._chosen = None if by_layer else _middle_half(tally.durations)
        self._count = len(self._chosen) if self._chosen else 1
        self.between_ns = max(self.of(tally.between_ns), 0)
        self.total_ns = self.between_ns + sum(map(self.whole_ns, tally.rows.values()))

    def of(self, series: Sequence[int]) -> float:
        return median(series) if self._chosen is None else sum(series[index] for index in self._chosen)

    def self_ns(self, row: Row) -> float:
        return max(self.of(row.self_ns), 0)

    def whole_ns(self, row: Row) -> float:
        return self.self_ns(row) + sum(self.of(child.ns) for child in row.children.values())

    def ms(self, ns: float) -> float:
        return round(ns / self._count / 1e6, 9)

    def calls(self, *rows: Row) -> float:
        calls = sum(self.of(row.calls) for row in rows) / self._count
        return int(calls) if calls.is_integer() else calls

    def share(self, ns: float) -> float | None:
        return ns / self.total_ns if self.total_ns else None


def operator_table(tally: Tally, facts: Facts) -> Profile:
    if not tally.durations:
        raise Problem("The ETDump holds no inference", "Measure this model again.")
    typical, rows = _Typical(tally, facts.by_layer), tally.rows.values()
    by_type = _by_type(tally, facts, typical)
    has_delegate = any(row.kind == "delegate" for row in rows)
    return {
        "inferences": len(tally.durations),
        "inference_ms": typical.ms(typical.total_ns),
        "delegated_share": typical.share(
            sum(typical.whole_ns(row) for row in rows if row.kind == "delegate")
        ),
        "kernel_share": typical.share(sum(typical.whole_ns(row) for row in rows if row.kind == "kernel")),
        "unattributed_ms": typical.ms(typical.between_ns),
        "unattributed_share": typical.share(typical.between_ns),
        "omitted": 0,
        "operators": [
            {**_instance(place, row, facts, typical), "order": order}
            for order, (place, row) in enumerate(sorted(tally.rows.items()), start=1)
        ],
        "by_type": by_type,
        "fallbacks": [
            {
                "name": row["name"],
                "instances": row["instances"],
                "self_ms": row["self_ms"],
                "share": row["share"],
            }
            for row in by_type
            if has_delegate and row["kind"] == "kernel" and not row["name"].startswith(NO_FALLBACKS)
        ],
        "overhead_ci95": None,
        "notes": [],
    }


def abridge(profile: Profile, with_shapes: bool) -> Profile:
    """Keeps the heaviest instances, and the heaviest operators inside delegates, in their order."""
    rows = heaviest(profile["operators"], lambda row: row["share"] or 0, MOST_INSTANCES)
    children = [child for row in rows for child in row["children"]]
    kept = {id(child) for child in heaviest(children, lambda child: child["share"] or 0, MOST_CHILDREN)}
    abridged: list[Operator] = []
    for row in rows:
        shown = [child for child in row["children"] if id(child) in kept]
        abridged.append({**row, "children": shown, "children_omitted": len(row["children"]) - len(shown)})
        if not with_shapes and "inputs" in row:
            del abridged[-1]["inputs"], abridged[-1]["outputs"]
    short: Profile = {**profile, "operators": abridged, "omitted": len(profile["operators"]) - len(rows)}
    if "by_module" in profile:
        short["by_module"] = profile["by_module"][:MOST_MODULES]
    return short


def leaves(profile: Profile) -> Iterator[Operator | InnerOperator]:
    """The operators that do the work: those inside a delegate call, or the call where it names none."""
    for row in profile["operators"]:
        if row["children"]:
            yield from row["children"]
        else:
            yield row


def _middle_half(durations: Sequence[int]) -> list[int]:
    """The inferences over which ptebench 0.1 took means."""
    ranked = sorted(range(len(durations)), key=durations.__getitem__)
    dropped = (len(ranked) + 1) // 4
    return ranked[dropped : len(ranked) - dropped]


def _instance(place: Place, row: Row, facts: Facts, typical: _Typical) -> Operator:
    whole_ns = typical.whole_ns(row)
    instance: Operator = {
        "id": place_id(place),
        "name": row.name,
        "kind": row.kind,
        "calls": typical.calls(row),
        "total_ms": typical.ms(whole_ns),
        "self_ms": typical.ms(typical.self_ns(row)),
        "share": typical.share(whole_ns),
        "counters": _with_ratios([facts.counters.get(place)], facts),
        "children": [
            {**_child(place, child, facts, typical), "order": order}
            for order, child in enumerate(row.children.values(), start=1)
        ],
        "children_omitted": 0,
    }
    if row.children_unusable:
        instance["children_unusable"] = True
    return {**instance, **facts.of(place)}


def _child(place: Place, row: Row, facts: Facts, typical: _Typical) -> InnerOperator:
    ns = typical.of(row.ns)
    child: InnerOperator = {
        "name": row.name,
        "type": type_of(row.name),
        "calls": typical.calls(row),
        "self_ms": typical.ms(ns),
        "share": typical.share(ns),
    }
    if row.cycles:
        child["cycles"] = round(median(row.cycles))
    if facts.by_layer:
        child["counters"] = _with_ratios([facts.inner_counters.get((place[1], row.name))], facts)
    return {**child, **facts.of(place, row.name)}


def _by_type(tally: Tally, facts: Facts, typical: _Typical) -> list[OperatorType]:
    groups: dict[tuple[str, str | None, str], list[tuple[Row, Counts | None]]] = defaultdict(list)
    for place, row in tally.rows.items():
        backend = row.name if row.kind == "delegate" else None
        groups[row.kind, backend, row.name].append((row, facts.counters.get(place)))
        for child in row.children.values():
            counts = facts.inner_counters.get((place[1], child.name))
            groups[child.kind, backend, type_of(child.name)].append((child, counts))
    between = Row("unattributed", BETWEEN_INSTRUCTIONS, [1] * len(tally.durations), tally.between_ns)
    groups[between.kind, None, between.name].append((between, None))

    def rows() -> Iterator[OperatorType]:
        for (kind, backend, name), members in groups.items():
            self_ns = sum(typical.self_ns(row) for row, _ in members)
            yield {
                "name": name,
                "kind": kind,
                "backend": backend,
                "instances": len(members),
                "calls": typical.calls(*(row for row, _ in members)),
                "self_ms": typical.ms(self_ns),
                "share": typical.share(self_ns),
                "counters": _with_ratios([counts for _, counts in members], facts),
            }

    return sorted(rows(), key=lambda row: -row["self_ms"])


def _with_ratios(parts: Sequence[Counts | None], facts: Facts) -> Counters | None:
    """The parts' sum, with IPC and miss rates. An event that any part lacks has no sum."""
    events = dict.fromkeys(event for counts in parts for event in counts or ())
    if not events:
        return None
    from orchestrator.analysis.counters import derive

    total: dict[str, float | None] = {}
    for event in events:
        known = [value for counts in parts if counts and (value := counts.get(event)) is not None]
        is_known = len(known) == len(parts) and (any(known) or event not in facts.unknown_at_zero)
        total[event] = sum(known) if is_known else None
    return {**total, **derive(total)}
