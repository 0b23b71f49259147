"""CSV: a row for each result, and an empty cell for what was not measured."""

import csv
import io

from device_agents.contract import Json
from orchestrator.catalogue.text import printable
from orchestrator.report.figures import lookup

_COLUMNS = {
    **{name: name for name in ("model", "method", "device", "label", "status", "error", "threads")},
    "latency_ms": "latency_ms.median",
    **{f"latency_{name}_ms": f"latency_ms.{name}" for name in ("p90", "p99", "min", "mean")},
    "load_ms": "load_ms.median",
    "first_inference_ms": "first_inference_ms.median",
    **{name: f"memory.{name}" for name in ("planned_bytes", "peak_heap_bytes", "peak_rss_bytes")},
    "trace_overhead": "trace_overhead",
}


def render(document: Json) -> str:
    results = document["results"]
    counters = sorted({name for result in results for name in result["counters"]})
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_COLUMNS, "latency_ci95_low_ms", "latency_ci95_high_ms", "run_id", "commit", *counters])
    for result in results:
        cells = [lookup(result, path) for path in _COLUMNS.values()]
        cells += lookup(result, "latency_ms.ci95") or [None, None]
        cells += [document["run_id"], document["provenance"].get("commit")]
        cells += map(result["counters"].get, counters)
        writer.writerow([_as_text(cell) if isinstance(cell, str) else cell for cell in cells])
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first."""
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + printable(cell, lines=True)
