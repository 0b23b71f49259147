"""The summary that ends a run: 80 columns, what matters first."""

from collections.abc import Sequence
from pathlib import Path

from device_agents.contract import Json
from orchestrator.catalogue.text import printable
from orchestrator.report import findings
from orchestrator.report.figures import (
    change,
    change_range,
    duration,
    duration_range,
    label,
    lookup,
    name_of,
    peak_rss,
    size,
)
from orchestrator.report.layout import table, wrap
from orchestrator.report.terminal_detail import breakdown
from orchestrator.runfolder import REPORT

_MOST_DETAILED = 2  # beyond this many results, each gets only its slowest operators
_MOST_OUTLINED = 8
_MOST_WARNINGS = 10


def render(document: Json, run_path: Path) -> str:
    results, comparisons = document["results"], document["comparisons"]
    outlined = results if len(results) <= _MOST_OUTLINED else []
    detailed = len(results) <= _MOST_DETAILED and not comparisons
    return _join(
        _overview(results),
        *_comparisons(comparisons),
        _budgets(results),
        *(breakdown(result, detailed) for result in outlined),
        *_failures(results),
        _warnings(results, comparisons),
        [line for caveat in findings.caveats(results) for line in wrap(caveat, "Note: ", "  ")],
        [f"Report: {printable(run_path / REPORT)}"],
    )


def render_comparisons(comparisons: Sequence[Json]) -> str:
    return _join(*_comparisons(comparisons), _warnings([], comparisons))


def _join(*sections: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _overview(results: Sequence[Json]) -> list[str]:
    rows = [["Model", "Device", "Latency", "95% interval", "Load", "Peak RSS"]]
    for result in results:
        median = lookup(result, "latency_ms.median")
        interval = duration_range(lookup(result, "latency_ms.ci95"), median)
        figures = [duration(median), interval if result["status"] == "ok" else "FAILED"]
        figures += [duration(lookup(result, "load_ms.median")), size(peak_rss(result))]
        rows.append([label(result), result["device"], *figures])
    lines = table(rows, "<<>>>>")
    if _is_cut(lines) and len({result["device"] for result in results}) == 1:
        rows[0][0] = f"Model on {results[0]['device']}"
        lines = table([[row[0], *row[2:]] for row in rows], "<>>>>")
    if not _is_cut(lines):
        return lines
    # Names too long for their column get a line each, so that variants can be told apart.
    header, *measured = table([row[2:] for row in rows], ">>>>", indent="    ")
    named = (
        [*wrap(printable(name_of(result))), line] for result, line in zip(results, measured, strict=True)
    )
    return [header, *(line for entry in named for line in entry)]


def _is_cut(lines: Sequence[str]) -> bool:
    return any("…" in line for line in lines)


def _comparisons(comparisons: Sequence[Json]) -> list[list[str]]:
    sections = []
    for name, pair in findings.by_pair(comparisons).items():
        rows = [("", "Base", "New", "Change", "95% interval", "Verdict")]
        rows += [
            (
                c["title"],
                c["base_text"],
                c["new_text"],
                change(c["ratio"]),
                change_range(c["ci95"]),
                c["verdict"],
            )
            for c in pair
        ]
        remarks = [line for c in pair for remark in c["remarks"] for line in wrap(remark, "  ", "    ")]
        sections.append([*wrap(printable(name), "", "  "), *table(rows, "<>>>><", "  "), *remarks])
    return sections


def _budgets(results: Sequence[Json]) -> list[str]:
    budgets = [(result, budget) for result in results for budget in findings.budgets(result)]
    lines = [f"Budgets: {sum(budget.state == 'met' for _, budget in budgets)} of {len(budgets)} met"]
    for result, budget in budgets:
        if budget.state != "met":
            facts = f"{budget.title} {budget.value}, limit {budget.limit}"
            lines += wrap(f"{budget.state}: {printable(name_of(result))}: {facts}", "  ", "    ")
    return lines if budgets else []


def _failures(results: Sequence[Json]) -> list[list[str]]:
    """A dead device fails all its models alike, so each error is told once."""
    names: dict[str, list[str]] = {}
    for result in results:
        if result["status"] != "ok":
            names.setdefault(result["error"] or "", []).append(printable(name_of(result)))
    return [
        [*wrap("; ".join(failed), "Failed: ", "    "), *wrap(error, "  ")] for error, failed in names.items()
    ]


def _warnings(results: Sequence[Json], comparisons: Sequence[Json]) -> list[str]:
    alerts = findings.warnings(results, comparisons)
    several = len(results) > 1 or len(findings.by_pair(comparisons)) > 1
    lines = []
    for alert in alerts[:_MOST_WARNINGS]:
        where = f"{printable(alert.where)}: " if several else ""
        lines += wrap(f"{where}{alert.message} {alert.remedy}", "Warning: ", "  ")
    if len(alerts) > _MOST_WARNINGS:
        lines.append(f"{len(alerts) - _MOST_WARNINGS} more warnings are in the report, and in --json.")
    return lines
