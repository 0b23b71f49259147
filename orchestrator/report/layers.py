"""Words what a profile and a comparison say of layers. Shared by every format."""

from collections.abc import Iterator, Sequence

from orchestrator.catalogue.result import Comparison
from orchestrator.catalogue.result.comparison import ModuleChange, Programs
from orchestrator.catalogue.result.trace import FallbackCause, Layer, ModuleGroup, Profile, RooflinePoint
from orchestrator.catalogue.units import significant
from orchestrator.catalogue.wording import plural
from orchestrator.report.figures import duration, percent, quantity
from orchestrator.statistics.rules import CHANGED

FAR_FROM_LIMIT = 0.4
_PHASES = {"prefill_rate": " in prefill", "decode_rate": " in a decode step"}
_NAMED = 3
_NOTABLE = 0.02  # of the time


def module_name(module: str) -> str:
    return module or "the model's own forward"


def group_name(group: ModuleGroup) -> str:
    return module_name(group["module"]) + (" itself" if group["own"] and group["module"] else "")


def fallbacks_by_operator(profile: Profile) -> list[FallbackCause]:
    """Each named operator added up over its modules, the heaviest first."""
    groups: dict[str, list[FallbackCause]] = {}
    for cause in profile.get("fallback_causes", []):
        if cause["torch_op"]:
            groups.setdefault(cause["torch_op"], []).append(cause)
    return sorted(map(_added_up, groups.values()), key=lambda cause: -cause["self_ms"])


def _added_up(causes: Sequence[FallbackCause]) -> FallbackCause:
    first, *others = causes
    if not others:
        return first
    return {
        **first,
        "module": f"{module_name(first['module'] or '')} and {plural(len(others), 'other module')}",
        "kernels": list(dict.fromkeys(name for cause in causes for name in cause["kernels"])),
        "refusals": list(dict.fromkeys(why for cause in causes for why in cause["refusals"])),
        "self_ms": sum(cause["self_ms"] for cause in causes),
        "share": sum(cause["share"] or 0 for cause in causes),
    }


def fallback(cause: FallbackCause) -> str:
    """Such as `gelu in layer.*.mlp, 12.0%: aten::erf.out (XNNPACK has no such operator)`."""
    place = " in ".join(filter(None, (cause["torch_op"], cause["module"]))) or "unnamed"
    why = f" ({'; '.join(cause['refusals'][:_NAMED])})" if cause["refusals"] else ""
    return f"{place}, {percent(cause['share'])}: {_some(cause['kernels'], ', ')}{why}"


def limits(profile: Profile) -> Iterator[str]:
    if line := profile.get("roofline"):
        rates = (f"{significant(rate)} GFLOP/s in {kind}" for kind, rate in line["gflops_per_s"].items())
        memory = f"{significant(line['gb_per_s'])} GB/s from memory"
        threads = f" on {plural(line['threads'], 'thread')}" if "threads" in line else ""
        yield f"This device's best{threads}, measured briefly: {', '.join([*rates, memory])}."
        far = [point for point in line["operators"] if point["share_of_limit"] < FAR_FROM_LIMIT]
        if (share := _share(far)) >= _NOTABLE:
            yield f"Far from that, with {percent(share)} of the time: {_some(list(map(_rate, far)))}."
    if (share := _share(rows := profile.get("unthreaded", []))) >= _NOTABLE:
        names = [f"{_layer_name(row)} {row['speedup']:.1f}x" for row in rows]
        yield f"Hardly faster than on one thread, with {percent(share)} of the time: {_some(names)}."


def changes(comparison: Comparison) -> Iterator[str]:
    modules, phase = comparison.get("modules", []), _PHASES.get(comparison.get("metric", ""), "")
    if modules:
        yield f"Layers that changed{phase}: {_some(list(map(_module_change, modules, [None, *modules])))}."
    yield from unlisted_differences(comparison, _NAMED)
    if not modules and comparison.get("verdict") in CHANGED and (operators := comparison.get("operators")):
        most = (f"{row['name']} {signed(row['change_ms'])}" for row in operators[:_NAMED])
        yield f"Operators that changed most{phase}: {'; '.join(most)}."


def unlisted_differences(comparison: Comparison, listed: int | None = None) -> Iterator[str]:
    """How the programs differ, apart from the first `listed` of the layers that changed, or from all."""
    if programs := comparison.get("programs"):
        yield from _programs(programs, {row["module"] for row in comparison.get("modules", [])[:listed]})


def signed(milliseconds: float) -> str:
    return "+" * (milliseconds > 0) + duration(milliseconds)


def _module_change(row: ModuleChange, previous: ModuleChange | None) -> str:
    change = f"{signed(row['change_ms'])} ({' to '.join(map(signed, row['ci95']))})"
    repeats = previous and row["difference"] and row["difference"] == previous["difference"]
    difference = "likewise" if repeats else row["difference"]
    return ", ".join(filter(None, (module_name(row["module"]), difference, change)))


def _programs(programs: Programs, told: set[str]) -> Iterator[str]:
    totals = {"FLOPs": programs["flops"], "delegate calls": programs["delegate_calls"]}
    totals["CPU kernel calls"] = programs["kernel_calls"]
    facts = [
        f"{quantity(pair[0])} -> {quantity(pair[1])} {noun}"
        for noun, pair in totals.items()
        if pair and pair[0] != pair[1]
    ]
    places: dict[str, list[str | None]] = {}
    for row in programs["differences"]:
        if row["module"] not in told:
            places.setdefault(row["difference"], []).append(row["module"])
    facts += [_shared_difference(*entry) for entry in list(places.items())[:_NAMED]]
    if more := programs["omitted"] + sum(map(len, list(places.values())[_NAMED:])):
        facts.append(f"and {plural(more, 'more layer')}")
    if facts:
        yield f"The programs differ: {'; '.join(facts)}."


def _shared_difference(difference: str, modules: Sequence[str | None]) -> str:
    first, *others = modules
    if first is None:
        return difference
    more = f" and {plural(len(others), 'other layer')}" if others else ""
    return f"{module_name(first)}{more}, {difference}"


def _rate(point: RooflinePoint) -> str:
    by_memory = point["bound"] == "memory"
    rate = (
        f"{significant(point['gb_per_s'])} GB/s"
        if by_memory
        else f"{significant(point['gflops_per_s'])} GFLOP/s"
    )
    return f"{_layer_name(point)} {rate}"


def _layer_name(layer: Layer) -> str:
    operator = layer["name"].partition(" (")[0].partition(" #")[0]
    return f"{layer['module']} ({operator})" if layer["module"] else layer["name"]


def _share(layers: Sequence[Layer]) -> float:
    return sum(layer["share"] or 0 for layer in layers)


def _some(items: Sequence[str], separator: str = "; ") -> str:
    more = max(len(items) - _NAMED, 0)
    return separator.join(items[:_NAMED]) + (f"{separator}and {more} more" if more else "")
