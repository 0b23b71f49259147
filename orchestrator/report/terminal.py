"""The summary that ends a run: 80 columns, what matters first."""

from pathlib import Path

from device_agents.contract import Json
from orchestrator.report.figures import (
    change,
    change_range,
    duration,
    duration_range,
    label,
    lookup,
    size,
)
from orchestrator.report.text import printable, table, wrap
from orchestrator.runfolder import REPORT


def render(document: Json, run_path: Path) -> str:
    results = document["results"]
    sections = [
        _overview(results),
        _comparisons(document.get("comparisons", [])),
        *(_failure(result) for result in results if result["status"] != "ok"),
        _warnings(results),
        [f"Report: {printable(run_path / REPORT)}"],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _overview(results: list[Json]) -> list[str]:
    rows = [("Model", "Device", "Latency", "95% interval", "Load", "Peak RSS")]
    for result in results:
        median = lookup(result, "latency_ms.median")
        rows.append(
            (
                label(result),
                result["device"],
                duration(median) if median is not None or result["status"] == "ok" else "failed",
                duration_range(lookup(result, "latency_ms.ci95"), median),
                duration(lookup(result, "load_ms.median")),
                size(lookup(result, "memory.peak_rss_bytes")),
            )
        )
    return table(rows, "<<>>>>")


def _comparisons(comparisons: list[Json]) -> list[str]:
    rows = [
        (label(c), c["device"], c["metric"], change(c["ratio"]), change_range(c["ci95"]), c["verdict"])
        for c in comparisons
    ]
    header = ("Compared", "Device", "Metric", "Change", "95% interval", "Verdict")
    return table([header, *rows], "<<<>>>") if rows else []


def _failure(result: Json) -> list[str]:
    return [*wrap(f"{label(result)} on {result['device']}", "Failed: "), *wrap(result["error"] or "", "  ")]


def _warnings(results: list[Json]) -> list[str]:
    lines = []
    for result in results:
        for warning in result["warnings"]:
            lines += wrap(f"{label(result)}: {warning['message']} {warning['remedy']}", "Warning: ", "  ")
    return lines
