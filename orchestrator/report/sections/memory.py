"""Where the memory goes."""

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.wording import words
from orchestrator.report.figures import size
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
    rows = [("Largest blocks", "Owner", "Size")]
    for block in peak["blocks"][:_TOP]:
        owner = block["owner"] or words(block["phase"] or "")
        rows.append((block["name"], owner, size(block["bytes"])))
    return [
        "",
        *paragraph(f"Peak {kind} {size(peak['bytes'])}, in {words(peak['phase'] or 'start-up')}: {shares}"),
        *_state(result),
        *_steps(result),
        *(table(rows, "<<>", "  ") if peak["blocks"] else []),
    ]


def _state(result: Result) -> list[str]:
    """What lasts from one inference to the next. Only the part that was touched is resident."""
    if not (allocated := lookup(result, "memory.heap_peak.categories.state")):
        return []
    resident = lookup(result, "memory.rss_peak.categories.state")
    is_cache = lookup(result, "generation.kv_cache_bytes") == allocated
    touched = "" if resident is None else f", of which {size(resident)} was resident at the peak"
    return paragraph(f"{'KV cache' if is_cache else 'State'}: {size(allocated)}{touched}")


def _steps(result: Result) -> list[str]:
    peaks = {"prefill": lookup(result, "prefill.memory.inference"), "decode": lookup(result, "memory.steady")}
    if not all(peaks.values()):
        return []
    heaps = ", ".join(f"{size(peak['peak_heap_bytes'])} in {step}" for step, peak in peaks.items())
    return paragraph(f"Heap at most: {heaps}")
