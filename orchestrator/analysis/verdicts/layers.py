"""Which layers changed, from the pairs of launches in which both sides were traced in turns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from orchestrator.analysis.draft import Draft
from orchestrator.analysis.trace.facts import Facts
from orchestrator.analysis.trace.recording import read_recording
from orchestrator.analysis.trace.table import BETWEEN_INSTRUCTIONS
from orchestrator.analysis.trace.tally import Tally, type_of
from orchestrator.analysis.verdicts.programs import differences, share_names, summarise
from orchestrator.catalogue.result import Comparison
from orchestrator.catalogue.result.comparison import OperatorChange
from orchestrator.readings.program import method_of
from orchestrator.readings.trace import traced_turns
from orchestrator.runfolder import CaseFolder
from orchestrator.statistics.intervals import mean_interval
from orchestrator.statistics.summaries import mean, median

_MOST_NAMED = 20
_ALPHA = 0.05
Times = Mapping[str, Sequence[int]]  # by module or by type, in each inference of one launch


def name_layers(comparison: Comparison, base: Draft, new: Draft) -> None:
    profiles = [profile for draft in (base, new) if (profile := draft.result.get("profile"))]
    folders = [CaseFolder(draft.folder.run_path, draft.folder.case.profiled) for draft in (base, new)]
    if len(profiles) < 2 or any(draft.lost for draft in (base, new)):
        return
    facts = [Facts.read(folder) for folder in folders]
    if not all(side.by_layer for side in facts):
        return
    one, other = ((side, method_of(folder)) for side, folder in zip(facts, folders, strict=True))
    share_names(one, other)
    changed = differences(one, other)
    comparison["programs"] = summarise(one, other, changed)
    launches = [traced_turns(folder) for folder in folders]
    if min(map(len, launches)) < 2:
        return
    (base_modules, base_types), (new_modules, new_types) = (
        zip(*(_times(Tally([read_recording(folder, launch)]), side) for launch in own), strict=True)
        for folder, side, own in zip(folders, facts, launches, strict=True)
    )
    # Names on one side alone would make every layer look added or removed.
    named = _changes(base_modules, new_modules) if base_modules[0] and new_modules[0] else []
    comparison["modules"] = [
        {"module": module, "change_ms": change, "ci95": bounds, "difference": changed.get(module)}
        for module, change, bounds in named
    ]
    before, after = ({row["name"]: row for row in profile["by_type"]} for profile in profiles)
    operators: list[OperatorChange] = []
    for name, change, bounds in _changes(base_types, new_types):
        sides = [rows.get(name) for rows in (before, after)]
        base_ms, new_ms = (row["self_ms"] if row else 0.0 for row in sides)
        base_calls, new_calls = (row["calls"] if row else 0 for row in sides)
        bounds = [min(*bounds, new_ms - base_ms), max(*bounds, new_ms - base_ms)]
        if bounds[0] * change > 0 < bounds[1] * change:
            operators.append(
                {
                    "name": name,
                    "base_ms": base_ms,
                    "new_ms": new_ms,
                    "base_calls": base_calls,
                    "new_calls": new_calls,
                    "change_ms": new_ms - base_ms,
                    "ci95": bounds,
                }
            )
    comparison["operators"] = sorted(operators, key=lambda row: -abs(row["change_ms"]))


def _times(tally: Tally, facts: Facts) -> tuple[Times, Times]:
    modules: dict[str, list[Sequence[int]]] = defaultdict(list)
    types: dict[str, list[Sequence[int]]] = defaultdict(list, {BETWEEN_INSTRUCTIONS: [tally.between_ns]})
    for place, call in tally.rows.items():
        types[call.name].append(call.self_ns)
        for row in call.children.values():
            types[type_of(row.name)].append(row.ns)
        for name, row in call.children.items() or [(None, call)]:
            if (module := facts.of(place, name).get("module")) is not None:
                modules[module].append(row.ns)
    return _summed(modules), _summed(types)


def _summed(groups: Mapping[str, list[Sequence[int]]]) -> Times:
    return {name: list(map(sum, zip(*series, strict=True))) for name, series in groups.items()}


def _changes(base: Sequence[Times], new: Sequence[Times]) -> list[tuple[str, float, list[float]]]:
    """In milliseconds. The intervals hold together, and those that include zero are left out."""
    names = {**base[0], **new[0]}
    found = []
    for name in names:
        per_launch = list(_differences(name, base, new))
        low, high = mean_interval(per_launch, _ALPHA / len(names))
        if low > 0 or high < 0:
            found.append((name, mean(per_launch), [low, high]))
    return sorted(found, key=lambda entry: -abs(entry[1]))[:_MOST_NAMED]


def _differences(name: str, base: Sequence[Times], new: Sequence[Times]) -> Iterator[float]:
    """Inferences of one round share the machine's state, and a stall cannot move their median."""
    for one, other in zip(base, new, strict=False):
        before, after = one.get(name), other.get(name)
        if before and after:
            yield median(y - x for x, y in zip(before, after, strict=False)) / 1e6
        else:
            yield (median(after or [0]) - median(before or [0])) / 1e6
