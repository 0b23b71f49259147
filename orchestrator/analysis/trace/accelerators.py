"""What each accelerator did in a profile, and what is left of a profile that a simulator gave."""

from collections import Counter
from typing import Any

from orchestrator import backends
from orchestrator.analysis.trace.tally import Tally
from orchestrator.catalogue.result.trace import Accelerator, Profile
from orchestrator.statistics.summaries import median


def accelerators(profile: Profile) -> list[Accelerator]:
    found: list[Accelerator] = []
    for backend in backends.accelerators(dict.fromkeys(row["name"] for row in profile["operators"])):
        calls = [row for row in profile["operators"] if row["name"] == backend.id]
        inside = [child for call in calls for child in call["children"]]
        weights: Counter[bool] = Counter()
        for child in inside:
            weights[child.get("module") is not None] += child.get("cycles", round(child["self_ms"] * 1e6))
        is_itemised = all(call["children"] for call in calls)
        found.append(
            {
                "backend": calls[0]["name"],
                "processor": backend.processor,
                "calls": len(calls),
                "busy_ms": sum(child["self_ms"] for child in inside) if is_itemised else None,
                "unused_ms": sum(call["self_ms"] for call in calls) if is_itemised else None,
                "cycles": weights.total() if is_itemised and backend.unit == "cycles" else None,
                "named_share": weights[True] / weights.total() if weights.total() else None,
            }
        )
    return found


def count_only_cycles(tally: Tally) -> None:
    """Puts cycles in the place of times, so that every share is one of the accelerator's cycles."""
    nothing = [0] * len(tally.durations)
    for call in tally.rows.values():
        for child in call.children.values():
            child.ns = [round(median(child.cycles))] * len(nothing) if child.cycles else nothing
        call.ns = [sum(child.ns[0] for child in call.children.values())] * len(nothing)
    tally.durations = [sum(call.ns[0] for call in tally.rows.values())] * len(nothing)


def drop_times(profile: Profile) -> None:
    """After `count_only_cycles`. What ran on the CPU has no share of the cycles, and so no share at all."""
    on_cpu: list[Any] = [row for row in profile["operators"] if not row["children"]]
    on_cpu += [row for row in profile["by_type"] if row["kind"] in ("kernel", "unattributed")]
    on_cpu += [*profile["fallbacks"], *profile.get("fallback_causes", ())]
    accelerated = {child.get("module") for row in profile["operators"] for child in row["children"]}
    on_cpu += [
        row for row in profile.get("by_module", ()) if not row["share"] and row["module"] not in accelerated
    ]
    for row in on_cpu:
        row["share"] = None
    profile["delegated_share"] = profile["kernel_share"] = profile["unattributed_share"] = None
    _without_times(profile)


def _without_times(part: Any) -> None:
    for key, value in part.items() if isinstance(part, dict) else ():
        if key == "ms" or key.endswith("_ms"):
            part[key] = None
        _without_times(value)
    for value in part if isinstance(part, list) else ():
        _without_times(value)
