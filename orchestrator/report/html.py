"""`report.html`. Every run writes one, so Python only gathers data here and the browser draws it."""

from collections.abc import Sequence
from pathlib import Path

from device_agents.contract import Json
from device_agents.host.files import write_atomically
from orchestrator.catalogue.answer import answer as answer_of
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import DECODE_RATE, METRICS, Metric, measured
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.result import Document, Result
from orchestrator.catalogue.units import NOT_MEASURED
from orchestrator.report import findings, layers, overview, ranking
from orchestrator.report.detail import pack_detail
from orchestrator.report.headline import headline
from orchestrator.report.page import CHART_SCRIPTS, PERFETTO_SCRIPTS, build_page, embed
from orchestrator.report.traces import TRACE_ARTIFACTS
from orchestrator.runfolder import REPORT, RunFolder

DATA_BYTES = 9_000_000
_SECTIONS = (
    "phases.js",
    "summary.js",
    "blame.js",
    "comparisons.js",
    "overview.js",
    *(name for one in PASSES_BY_NAME.values() for name in one.scripts),
    "app.js",
    "context.js",
    "main.js",
)
_SCRIPTS = (*PERFETTO_SCRIPTS, *CHART_SCRIPTS, *(f"report/{section}" for section in _SECTIONS))


def write_report(run: RunFolder, document: Document) -> Path:
    path = run.path / REPORT
    write_atomically(path, render(run, document))
    return path


def render(run: RunFolder, document: Document) -> str:
    results = document["results"]
    warnings = findings.warnings(results, document["comparisons"])
    answer = headline(document)
    data = {
        **{key: lookup(document, key) for key in ("run_id", "created", "ptebench", "provenance")},
        "command": findings.command_to_repeat(document),
        "metrics": [
            {"name": one.name, "title": _title(one, results), "unit": one.unit.name, "shown_as": one.shown_as}
            for one in _leading_first(results)
        ],
        "trace_artifacts": TRACE_ARTIFACTS,
        "results": [_overview(result) for result in results],
        "axes": overview.axes(results),
        "checks": _checks(document),
        "conclusions": ranking.conclusions(document),
        "answer": answer and answer._asdict(),
        "unjudged": None if answer else answer_of(document)["reasons"][0],
        "opening": _opening(document),
        "pairs": {
            name: list(map(_with_layers_apart, pair))
            for name, pair in findings.by_pair(document["comparisons"]).items()
        },
        "caveats": findings.caveats(results),
        "warnings": [warning._asdict() for warning in warnings],
        "leading_warnings": sum(warning.leads for warning in warnings),
    }
    share_bytes = (DATA_BYTES - len(embed(data))) // max(1, len(results))
    cases = {case.id: case for case in run.plan.cases}
    details = [pack_detail(run.of(cases[result["id"]]), result, share_bytes) for result in results]
    return build_page(_SCRIPTS, {**data, "details": details})


def _leading_first(results: Sequence[Result]) -> list[Metric]:
    """The overview opens on the first, and one call's latency says little of a language model."""
    generate = all(result.get("generation") for result in results) and any(map(DECODE_RATE.of, results))
    return sorted(METRICS, key=lambda one: not (generate and one is DECODE_RATE))


def _title(metric: Metric, results: Sequence[Result]) -> str:
    """A language model has no one "inference"."""
    if not any(result.get("generation") for result in results):
        return metric.title
    return metric.title.replace("inference", "call").replace("latency", "latency of one call")


def _opening(document: Document) -> str | None:
    """The id of the result that shows first: a winner, or else one that was measured and broke no budget."""
    winners = [best["winner"] for best in document.get("best", ())]

    def rank(result: Result) -> tuple[bool, bool, bool]:
        is_out = bool(winners) and overview.budget_state(result) == "broken"
        return result["id"] not in winners, result["status"] != "ok", is_out

    return min(document["results"], key=rank)["id"] if document["results"] else None


def _with_layers_apart(comparison: findings.Described) -> Json:
    """The page has a table in place of the sentences on layers."""
    sentences = set(layers.changes(comparison))
    return {
        **comparison,
        "remarks": [remark for remark in comparison["remarks"] if remark not in sentences],
        "programs_text": " ".join(layers.unlisted_differences(comparison)),
    }


def _checks(document: Document) -> dict[str, list[str | None]]:
    """The overview's further columns that any result fills, with a text for each result."""
    results, standings = document["results"], ranking.standings(document)
    columns = {
        "Time against the fastest": [ranking.relative(result) for result in results],
        **overview.checks(results),
        "Standing": [", ".join(standings.get(result["id"], [NOT_MEASURED])) for result in results],
    }
    return {
        title: [None if cell == NOT_MEASURED else cell for cell in cells]
        for title, cells in columns.items()
        if set(cells) - {NOT_MEASURED}
    }


def _overview(result: Result) -> Json:
    return {
        **{key: lookup(result, key) for key in ("id", "device", "status", "error")},
        "label": result["label"],
        "model": overview.model_name(result),
        "figures": measured(result),
        "latency_ci95": lookup(result, "latency_ms.ci95"),
        "intervals": {one.name: bounds for one in METRICS if (bounds := one.interval(result))},
        "warnings": len(result["warnings"]),
        "budgets": [budget._asdict() for budget in findings.budgets(result)],
    }
