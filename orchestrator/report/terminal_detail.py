"""The terminal's account of where one result's time and memory go."""

from device_agents.contract import Json
from orchestrator.catalogue.text import printable
from orchestrator.report.figures import (
    duration,
    lookup,
    name_of,
    percent,
    quantity,
    significant,
    size,
    words,
)
from orchestrator.report.findings import operator_types, output_check
from orchestrator.report.layout import table, wrap

_BAR_COLUMNS = 12
_TOP = 5
_TOP_IN_BRIEF = 3


def breakdown(result: Json, detailed: bool) -> list[str]:
    check = _paragraph(f"Output check: {outcome}") if (outcome := output_check(result)) else []
    if detailed:
        profile = [*_operators(result, _TOP), *_delegation(result)]
        parts = [[*_timing(result), *check, *_counters(result)], profile, _peak(result)]
    else:
        parts = [[*check, *_operators(result, _TOP_IN_BRIEF)]]
    lines = [line for part in parts if part for line in ("", *part)][1:]
    return [*wrap(printable(name_of(result))), *lines] if lines else []


def _paragraph(text: str) -> list[str]:
    return wrap(text, "  ", "    ")


def _timing(result: Json) -> list[str]:
    latency = result["latency_ms"]
    if latency["median"] is None:
        return []
    tail = ", ".join(f"{name} {duration(latency[name])}" for name in ("min", "p90", "p99"))
    first = duration(lookup(result, "first_inference_ms.median"))
    return _paragraph(f"Latency: {tail}; first inference {first}")


def _operators(result: Json, count: int) -> list[str]:
    if not result.get("profile"):
        return []
    rows = [("Top operators", "Calls", "Self time", "Share", "")]
    for entry in operator_types(result["profile"])[:count]:
        bar = "#" * round(_BAR_COLUMNS * min(1, entry["share"] or 0))
        figures = (quantity(entry["calls"]), duration(entry["self_ms"]), percent(entry["share"]))
        rows.append((entry["name"], *figures, bar))
    return table(rows, "<>>><", "  ")


def _delegation(result: Json) -> list[str]:
    profile = result.get("profile")
    if not profile:
        return []
    facts = [f"Delegated: {percent(profile['delegated_share'])} of the time"]
    if fallbacks := [entry["name"] for entry in profile["fallbacks"]]:
        more = f" and {len(fallbacks) - _TOP} more" if len(fallbacks) > _TOP else ""
        facts.append(f"on CPU kernels: {', '.join(fallbacks[:_TOP])}{more}")
    if result["trace_overhead"] is not None:
        facts.append(f"traced latency {result['trace_overhead']:.2f}x")
    return [line for text in ("; ".join(facts), *profile["notes"]) for line in _paragraph(text)]


def _counters(result: Json) -> list[str]:
    if "counters" not in result["settings"]["passes"]:
        return []
    counted = [_counter(name, value) for name, value in result["counters"].items() if value is not None]
    lines = _paragraph(f"Per inference: {', '.join(counted)}") if counted else []
    events_by_reason: dict[str, list[str]] = {}
    for figure, reason in result["unmeasured"].items():
        group, _, event = figure.partition(".")
        if group == "counters" and result["status"] == "ok":
            events_by_reason.setdefault(reason, []).append(event or "counters")
    for reason, events in events_by_reason.items():
        lines += _paragraph(f"No {', '.join(events)}: {reason}")
    return lines


def _counter(name: str, value: float) -> str:
    if "_rate" in name:
        return f"{words(name)} {percent(value)}"
    if "-clock" in name:
        return f"{name} {duration(value / 1e6)}"
    return f"IPC {significant(value)}" if name == "ipc" else f"{name} {quantity(value)}"


def _peak(result: Json) -> list[str]:
    memory = result["memory"]
    peak = memory.get("rss_peak") or memory.get("heap_peak")
    if not peak:
        return []
    parts = sorted(peak["categories"].items(), key=lambda part: -part[1])
    parts = [*parts[:_TOP], ("other", sum(count for _, count in parts[_TOP:]))]
    parts += [
        ("process before loading", peak.get("baseline_bytes")),
        ("unexplained", peak.get("unexplained_bytes")),
    ]
    kind = "RSS" if memory.get("rss_peak") else "heap"
    shares = ", ".join(f"{words(name)} {size(count)}" for name, count in parts if count)
    rows = [("Largest blocks", "Category", "Owner", "Size")]
    for block in peak["blocks"][:_TOP]:
        owner = block["owner"] or words(block["phase"] or "")
        rows.append((block["name"], block["category"], owner, size(block["bytes"])))
    return [
        *_paragraph(f"Peak {kind} {size(peak['bytes'])}, in {words(peak['phase'])}: {shares}"),
        *(table(rows, "<<<>", "  ") if peak["blocks"] else []),
    ]
