"""The counts of one inference."""

from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.common import Counters
from orchestrator.catalogue.units import significant
from orchestrator.catalogue.wording import words
from orchestrator.report.figures import duration, percent, quantity
from orchestrator.report.sections import paragraph


def section(result: Result, detailed: bool) -> list[str]:
    if not detailed or "counters" not in result["settings"]["passes"]:
        return []
    step = result.get("step")
    lines = _counts("prefill call", result["prefill"]["counters"]) if "prefill" in result else []
    lines += _counts(f"{step['name']} step" if step else "inference", result["counters"])
    events_by_reason: dict[str, list[str]] = {}
    for figure, reason in result["unmeasured"].items():
        group, _, event = figure.partition(".")
        if group == "counters" and result["status"] == "ok":
            events_by_reason.setdefault(reason, []).append(event or "counters")
    for reason, events in events_by_reason.items():
        lines += paragraph(f"No {', '.join(events)}: {reason}")
    return lines


def _counts(per: str, counters: Counters) -> list[str]:
    counted = [_counter(name, value) for name, value in counters.items() if value is not None]
    return paragraph(f"Per {per}: {', '.join(counted)}") if counted else []


def _counter(name: str, value: float) -> str:
    if "_rate" in name:
        return f"{words(name)} {percent(value)}"
    if "-clock" in name:
        return f"{name} {duration(value / 1e6)}"
    return f"IPC {significant(value)}" if name == "ipc" else f"{name} {quantity(value)}"
