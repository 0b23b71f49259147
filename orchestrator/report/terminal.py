"""The summary that ends a run: 80 columns, what matters first."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.catalogue.result import Comparison, Document, Result
from orchestrator.catalogue.text import printable
from orchestrator.report import findings, overview
from orchestrator.report.figures import change, change_range, name_of
from orchestrator.report.layout import table, titled_table, wrap
from orchestrator.report.sections import Section, paragraph
from orchestrator.runfolder import REPORT

_MOST_DETAILED = 2  # beyond this many results, each gets only its slowest operators
_MOST_OUTLINED = 8
_MOST_WARNINGS = 10


def render(document: Document, run_path: Path, sections: Sequence[Section] = ()) -> str:
    """`sections` are the passes' own accounts of a result."""
    results, comparisons = document["results"], document["comparisons"]
    outlined = len(results) <= _MOST_OUTLINED
    detailed = len(results) <= _MOST_DETAILED and not comparisons
    leading, warnings = _warnings(results, comparisons)
    return _join(
        leading,
        _overview(results),
        *_comparisons(comparisons),
        _budgets(results),
        *(_breakdown(result, sections if outlined else None, detailed) for result in results),
        *_failures(results),
        warnings,
        [line for caveat in findings.caveats(results) for line in wrap(caveat, "Note: ", "  ")],
        [f"Report: {printable(run_path / REPORT)}"],
    )


def render_comparisons(document: Document) -> str:
    """With all that decides the exit status."""
    results, comparisons = document["results"], document["comparisons"]
    leading, warnings = _warnings([], comparisons)
    return _join(leading, *_comparisons(comparisons), _budgets(results), *_failures(results), warnings)


def _breakdown(result: Result, sections: Sequence[Section] | None, detailed: bool) -> list[str]:
    """Without `sections`, only the figures that the overview has no column for."""
    facts = {"Inputs": findings.inputs(result), "Output check": findings.output_check(result)}
    lines = (
        table([("", "Median", overview.INTERVAL), *rows], "<>>", "  ")
        if (rows := overview.rows(result))
        else []
    )
    if sections is not None:
        lines += [line for title, fact in facts.items() if fact for line in paragraph(f"{title}: {fact}")]
        lines += [line for section in sections for line in section(result, detailed)]
        advice = [
            line for piece in result.get("advice", ()) for line in paragraph(f"Advice: {piece['message']}")
        ]
        lines += [""] * bool(advice and detailed) + advice
    return [*wrap(printable(name_of(result))), *lines] if lines else []


def _join(*sections: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _overview(results: Sequence[Result]) -> list[str]:
    metrics = overview.columns(wide=False)
    rows = [["Model", "Device", *overview.header(metrics)]]
    for result in results:
        latency, interval, *others = overview.cells(result, metrics)
        rows.append(
            [
                result["label"],
                result["device"],
                latency,
                interval if result["status"] == "ok" else "FAILED",
                *others,
            ]
        )
    figures = ">" * (len(rows[0]) - 2)
    lines = table(rows, f"<<{figures}")
    if _is_cut(lines) and len({result["device"] for result in results}) == 1:
        rows[0][0] = f"Model on {results[0]['device']}"
        lines = table([[row[0], *row[2:]] for row in rows], f"<{figures}")
    if not _is_cut(lines):
        return lines
    # Names too long for their column get a line each, so that variants can be told apart.
    header, *measured = table([row[2:] for row in rows], figures, indent="    ")
    named = (
        [*wrap(printable(name_of(result))), line] for result, line in zip(results, measured, strict=True)
    )
    return [header, *(line for entry in named for line in entry)]


def _is_cut(lines: Sequence[str]) -> bool:
    return any("…" in line for line in lines)


def _comparisons(comparisons: Sequence[Comparison]) -> list[list[str]]:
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
                c["verdict_text"],
            )
            for c in pair
        ]
        remarks = [line for c in pair for remark in c["remarks"] for line in wrap(remark, "  ", "    ")]
        sections.append([*wrap(printable(name), "", "  "), *titled_table(rows, ">>>><", "  "), *remarks])
    return sections


def _budgets(results: Sequence[Result]) -> list[str]:
    budgets = [(result, budget) for result in results for budget in findings.budgets(result)]
    lines = [f"Budgets: {sum(budget.state == 'met' for _, budget in budgets)} of {len(budgets)} met"]
    for result, budget in budgets:
        if budget.state != "met":
            facts = f"{budget.title} {budget.value}, limit {budget.limit}"
            lines += wrap(f"{budget.state}: {printable(name_of(result))}: {facts}", "  ", "    ")
    return lines if budgets else []


def _failures(results: Sequence[Result]) -> list[list[str]]:
    """A dead device fails all its models alike, so each error is told once."""
    names: dict[str, list[str]] = {}
    for result in results:
        if result["status"] != "ok":
            names.setdefault(result["error"] or "", []).append(printable(name_of(result)))
    return [
        [*wrap("; ".join(failed), "Failed: ", "    "), *wrap(error, "  ")] for error, failed in names.items()
    ]


def _warnings(results: Sequence[Result], comparisons: Sequence[Comparison]) -> tuple[list[str], list[str]]:
    """Those that lead the summary, and the rest."""
    alerts = findings.warnings(results, comparisons)
    several = len(results) > 1 or len(findings.by_pair(comparisons)) > 1
    leading: list[str] = []
    rest: list[str] = []
    for alert in alerts[:_MOST_WARNINGS]:
        where = f"{printable(alert.where)}: " if several and not alert.everywhere else ""
        lines = leading if alert.code in findings.LEADING_WARNINGS else rest
        lines += wrap(f"{where}{alert.message} {alert.remedy}", "Warning: ", "  ")
    if len(alerts) > _MOST_WARNINGS:
        rest.append(f"{len(alerts) - _MOST_WARNINGS} more warnings are in the report, and in --json.")
    return leading, rest
