"""GitHub-flavoured Markdown, for a step summary or a pull request's comment."""

import html
import re
from collections import Counter
from collections.abc import Sequence

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result import Comparison, Document, Result
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.wording import change, change_range, name_of, plural
from orchestrator.report import findings, overview, quality, ranking
from orchestrator.report.headline import headline
from orchestrator.report.layout import shorten

MOST_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
_LONGEST_TEXT = 800
_MOST_REASONS = 10
_VERDICTS_WORST_FIRST = ("slower", "missing", "inconclusive", "faster", "same")
# An underscore inside a word is not emphasis.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+#]")
_COMMAND = re.compile(r"\\`([\w .=/:,-]+)\\`")
# What GitHub turns into a mention, a reference or a link even when it is escaped.
_AUTOLINK = re.compile(r"@|#(?=\d)|:(?=//)|www(?=\.)")


def render(document: Document) -> str:
    """Each list has its worst entries first, and is cut from the end until the whole fits."""
    rows = 512
    while len((text := _render(document, rows)).encode()) > MOST_BYTES and rows:
        rows = rows * 3 // 4
    return text


def escape(text: str) -> str:
    plain = shorten(printable(" ".join(text.split())), _LONGEST_TEXT)
    escaped = html.escape(_MARKUP.sub(r"\\\g<0>", plain), quote=False)
    return _AUTOLINK.sub(r"\g<0>&#8203;", escaped)


def _prose(text: str) -> str:
    """Like `escape`, but a plain command between backticks stays code."""
    return _COMMAND.sub(r"`\1`", escape(text))


def _render(document: Document, rows: int) -> str:
    results, comparisons = document["results"], document["comparisons"]
    failures = [
        f"- **{escape(name_of(result))}**: {_prose(result['error'] or '')}"
        for result in results
        if result["status"] != "ok"
    ]
    leading: list[str] = []
    alerts: list[str] = []
    for alert in findings.warnings(results, comparisons):
        lines = leading if alert.leads else alerts
        lines.append(f"- {escape(alert.where)}: {_prose(alert.message)} {_prose(alert.remedy)}")
    blocks = [
        f"## ptebench: {_tally(results, comparisons)}",
        _section("", [], leading, rows),
        *_answer(document, rows),
        *(f"**{_prose(text)}**" for text in ranking.conclusions(document)[:1]),
        *map(_prose, ranking.conclusions(document)[1:rows]),
        _base(document),
        _section("Failures", [], failures, rows),
        *_comparisons(comparisons, rows),
        _budgets(results, rows),
        _results(results, rows),
        _further_figures(results, rows),
        _quality(results, rows),
        _inputs(results, rows),
        _advice(results, rows),
        *(f"<sub>{escape(caveat)}</sub>" for caveat in findings.caveats(results)),
        _section("Warnings", [], alerts, rows),
        _footer(document),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _answer(document: Document, rows: int) -> list[str]:
    if not (answer := headline(document)):
        return []
    reasons = [f"- {_prose(reason)}" for reason in answer.reasons]
    return [f"**{answer.headline}.**", _section("", [], reasons, min(rows, _MOST_REASONS))]


def _tally(results: Sequence[Result], comparisons: Sequence[Comparison]) -> str:
    failed = sum(result["status"] != "ok" for result in results)
    verdicts = Counter(comparison["verdict"] for comparison in comparisons)
    counts = {
        "failure": failed,
        "regression": verdicts["slower"],
        "broken budget": sum(budget.broken for result in results for budget in findings.budgets(result)),
        "improvement": verdicts["faster"],
    }
    parts = [plural(count, noun) for noun, count in counts.items() if count]
    return ", ".join([*parts, f"{plural(len(results) - failed, 'result')} measured"])


def _section(title: str, header: Sequence[str], lines: Sequence[str], rows: int) -> str:
    if not lines:
        return ""
    rest = ["", f"*{len(lines) - rows} more in the full report.*"] if len(lines) > rows else []
    return "\n".join([*([f"### {title}", ""] if title else []), *header, *lines[:rows], *rest])


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _header(texts: Sequence[str], numbers: Sequence[str]) -> list[str]:
    return [_row(*texts, *numbers), _row(*(["---"] * len(texts)), *(["---:"] * len(numbers)))]


def _results(results: Sequence[Result], rows: int) -> str:
    metrics = overview.columns(wide=True)
    relative = ["Relative (95%)"] if any("relative" in result for result in results) else []
    lines = [
        _row(
            escape(result["label"]),
            escape(result["device"]),
            _status(result),
            *overview.cells(result, metrics),
            *[ranking.relative(result)] * len(relative),
        )
        for result in sorted(results, key=lambda result: result["status"] == "ok")
    ]
    return _section(
        "Results", _header(("Model", "Device", "Status"), [*overview.header(metrics), *relative]), lines, rows
    )


def _further_figures(results: Sequence[Result], rows: int) -> str:
    lines = [
        _row(escape(result["label"]), escape(result["device"]), *figure)
        for result in results
        for figure in overview.rows(result)
    ]
    return _section("", _header(("Model", "Device", "Metric"), ("Figure", overview.INTERVAL)), lines, rows)


def _quality(results: Sequence[Result], rows: int) -> str:
    told = ((name_of(result), text) for result in results if (text := quality.summary(result)))
    return _section("", [], [f"- Quality of {escape(name)}: {escape(text)}" for name, text in told], rows)


def _inputs(results: Sequence[Result], rows: int) -> str:
    named = {result["label"]: text for result in results if (text := findings.inputs(result))}
    return _section(
        "", [], [f"- Inputs of {escape(name)}: {escape(text)}" for name, text in named.items()], rows
    )


def _advice(results: Sequence[Result], rows: int) -> str:
    pieces = ((result, piece) for result in results for piece in result.get("advice", ()))
    lines = [f"- {escape(name_of(result))}: {escape(piece['message'])}" for result, piece in pieces]
    return _section("Advice", [], lines, rows)


def _status(result: Result) -> str:
    if result["status"] != "ok":
        return "**failed**"
    check = findings.output_check(result)
    return f"ok; output check {check}" if check else "ok"


def _comparisons(comparisons: Sequence[Comparison], rows: int) -> list[str]:
    ordered = sorted(
        map(findings.described, comparisons), key=lambda c: _VERDICTS_WORST_FIRST.index(c["verdict"])
    )
    lines = []
    for c in ordered:
        name, device = escape(c["name"]), escape(c["device"])
        verdict = f"**{c['verdict_text']}**" if c["verdict"] in ("slower", "faster") else c["verdict"]
        figures = (c["base_text"], c["new_text"], change(c["ratio"]), change_range(c["ci95"]))
        lines.append(_row(name, device, escape(c["title"]), verdict, *figures))
    pairs: dict[str, list[findings.Described]] = {}
    for c in ordered:
        pairs.setdefault(f"{escape(c['name'])} on {escape(c['device'])}", []).append(c)
    remarks = [
        f"- {name}: {_prose(remark)}"
        for name, pair in pairs.items()
        for remark in (*findings.own_medians(pair), *(one for c in pair for one in c["remarks"]))
    ]
    header = _header(("Model", "Device", "Metric", "Verdict"), ("Base", "New", "Change", "95% interval"))
    return [_section("Comparisons", header, lines, rows), _section("", [], remarks, rows)]


def _budgets(results: Sequence[Result], rows: int) -> str:
    budgets = [(result, budget) for result in results for budget in findings.budgets(result)]
    lines = [
        _row(
            escape(result["label"]),
            escape(result["device"]),
            escape(budget.title),
            f"**{budget.state}**" if budget.broken else budget.state,
            budget.value,
            budget.limit,
        )
        for result, budget in sorted(budgets, key=lambda entry: not entry[1].broken)
    ]
    return _section(
        "Budgets", _header(("Model", "Device", "Budget", "State"), ("Measured", "Limit")), lines, rows
    )


def _base(document: Document) -> str:
    if "base_run_id" not in document:
        return ""
    where = _at(document.get("base_commit")) + ", with uncommitted changes" * bool(document.get("base_dirty"))
    sources = dict.fromkeys(lookup(one, "base.run_id") for one in document["comparisons"])
    earlier = ", ".join(escape(run) for run in sources if run and run != document["base_run_id"])
    rest = f" Results that are not sound in it are from {earlier}." if earlier else ""
    return f"The base is run {escape(document['base_run_id'])}{where}.{rest}"


def _footer(document: Document) -> str:
    run = escape(document["run_id"]) + _at(document["provenance"].get("commit"))
    return f"<sub>Run {run}: {escape(findings.command_to_repeat(document))}</sub>"


def _at(commit: str | None) -> str:
    return f" at {escape(commit[:12])}" if commit else ""
