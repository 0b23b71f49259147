"""Where the memory goes."""

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result import Result
from orchestrator.report.figures import size, words
from orchestrator.report.layout import table
from orchestrator.report.sections import paragraph

_TOP = 5


def section(result: Result, detailed: bool) -> list[str]:
    memory = result["memory"]
    peak = memory.get("rss_peak") or memory.get("heap_peak")
    if not (peak and detailed):
        return []
    parts = sorted(peak["categories"].items(), key=lambda part: -part[1])
    parts = [*parts[:_TOP], ("other", sum(count for _, count in parts[_TOP:]))]
    parts += [
        ("process before loading", lookup(peak, "baseline_bytes")),
        ("unexplained", lookup(peak, "unexplained_bytes")),
    ]
    kind = "RSS" if memory.get("rss_peak") else "heap"
    shares = ", ".join(f"{words(name)} {size(count)}" for name, count in parts if count)
    rows = [("Largest blocks", "Category", "Owner", "Size")]
    for block in peak["blocks"][:_TOP]:
        owner = block["owner"] or words(block["phase"] or "")
        rows.append((block["name"], block["category"], owner, size(block["bytes"])))
    return [
        "",
        *paragraph(f"Peak {kind} {size(peak['bytes'])}, in {words(peak['phase'] or 'start-up')}: {shares}"),
        *(table(rows, "<<<>", "  ") if peak["blocks"] else []),
    ]
