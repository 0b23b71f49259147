"""CSV: a row for each result, and an empty cell for what was not measured."""

import csv
import io
from collections.abc import Sequence

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import METRICS, MODEL_SIZE, measured
from orchestrator.catalogue.result import Document
from orchestrator.catalogue.text import printable
from orchestrator.report import overview, ranking

_FACTS = ("model", "method", "device", "label", "status", "error", "threads")
# Scripts may count columns, so these keep their places. Later metrics follow the counters, or go last.
_FIRST_FIGURES = (
    *("latency_ms", "latency_p90_ms", "latency_p99_ms", "latency_min_ms", "latency_mean_ms"),
    *("load_ms", "first_inference_ms", "planned_bytes", "peak_heap_bytes", "peak_rss_bytes"),
    *("trace_overhead", "latency_ci95_low_ms", "latency_ci95_high_ms", "run_id", "commit"),
)


def render(document: Document) -> str:
    results = document["results"]
    counters = sorted({name for result in results for name in result["counters"]})
    had = [metric for metric in METRICS if any(metric.of(result) is not None for result in results)]
    later = [metric.name for metric in had if metric in METRICS[: METRICS.index(MODEL_SIZE)]]
    text = io.StringIO()
    sweep = _sweep_columns(document)
    columns = dict.fromkeys(
        [*_FACTS, *_FIRST_FIGURES, *counters, *later, *sweep, *(metric.name for metric in had)]
    )
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for place, result in enumerate(results):
        low, high = result["latency_ms"]["ci95"] or (None, None)
        cells = {
            **{name: column[place] for name, column in sweep.items()},
            **{name: lookup(result, name) for name in (*_FACTS, "trace_overhead")},
            "latency_min_ms": result["latency_ms"]["min"],
            "latency_mean_ms": result["latency_ms"]["mean"],
            "latency_ci95_low_ms": low,
            "latency_ci95_high_ms": high,
            "run_id": document["run_id"],
            "commit": document["provenance"].get("commit"),
            **result["counters"],
            **measured(result),
        }
        writer.writerow(
            {name: _as_text(cell) if isinstance(cell, str) else cell for name, cell in cells.items()}
        )
    return text.getvalue()


def _sweep_columns(document: Document) -> dict[str, Sequence[object]]:
    """Each axis that varies, and what else a choice needs. A column that would be empty is left out."""
    results, standings = document["results"], ranking.standings(document)
    axes = [name for name in overview.axes(results) if name != "side"]
    bounds = [lookup(result, "relative.ci95") or (None, None) for result in results]
    source = "quality" if any(result.get("quality") for result in results) else "correctness"
    found: dict[str, Sequence[object]] = {
        **{name: [result["variant"].get(name) for result in results] for name in axes},
        "sqnr_db": [lookup(result, f"{source}.sqnr_db") for result in results],
        "samples": [lookup(result, "quality.samples") for result in results],
        "budgets": [overview.budget_state(result) if result.get("budgets") else None for result in results],
        "relative": [lookup(result, "relative.ratio") for result in results],
        "relative_ci95_low": [low for low, _ in bounds],
        "relative_ci95_high": [high for _, high in bounds],
        "standing": [" ".join(standings.get(result["id"], ())) or None for result in results],
    }
    return {name: column for name, column in found.items() if any(cell is not None for cell in column)}


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first."""
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + printable(cell, lines=True)
