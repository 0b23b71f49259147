"""The summary that ends a run: 80 columns, what matters first."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.catalogue.answer import Finding
from orchestrator.catalogue.answer import findings as all_findings
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import SQNR
from orchestrator.catalogue.passes import DEFAULT_PASSES
from orchestrator.catalogue.result import Comparison, Document, Result
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.wording import change, change_range, name_of, plural
from orchestrator.report import findings, highlights, overview, ranking, results_table
from orchestrator.report.headline import headline
from orchestrator.report.layout import table, titled_table, wrap
from orchestrator.report.sections import Section, paragraph
from orchestrator.runfolder import REPORT

_MOST_DETAILED = 2  # beyond this many results, each gets only its slowest operators
_MOST_OUTLINED = 8
_MOST_WARNINGS = 10
_MOST_REASONS = 3
_SHORT_LINES = (25, 35)  # of the short summary, for one result and for eight
_LEAST_ROOM = 6


def render(
    document: Document, run_path: Path, sections: Sequence[Section] = (), verbose: bool = False
) -> str:
    """`sections` are the passes' own accounts of a result."""
    results, comparisons = _shown(document, verbose)
    few = len(results) <= _MOST_DETAILED
    leading, warnings = _warnings(results, comparisons, verbose)
    in_full = verbose or (len(results) == 1 and _chose_passes(results[0]))
    if in_full:
        outlines = sections if len(results) <= _MOST_OUTLINED else None
        breakdowns = [_breakdown(result, outlines, few and not comparisons, True) for result in results]
    else:
        alone = len(results) == 1
        breakdowns = [_breakdown(one, sections if alone else None, False, False) for one in results if few]
        breakdowns += [] if alone else _most_harmed(results)
    opening = [
        leading,
        [line for text in ranking.conclusions(document) for line in wrap(printable(text))],
        results_table.render(document, results, figures_apart=verbose or (few and not comparisons)),
        *_comparisons(comparisons, verbose),
        _budgets(results),
        *([] if comparisons and not verbose else breakdowns),
    ]
    ending = [
        *_failures(results),
        [line for caveat in findings.caveats(results) for line in wrap(caveat, "Note: ", "  ")],
        _answer(document, verbose),
        [f"Report: {printable(run_path / REPORT)}"],
    ]
    if verbose:
        return _join(*opening, *ending[:-3], _fitted(warnings, None), *ending[-3:])
    room = _SHORT_LINES[len(results) > 1] - len(_join(*opening, *ending).splitlines()) - 2
    told = _fitted(warnings, max(room // 2, _LEAST_ROOM))
    found = (
        [] if comparisons or in_full else highlights.render(results, max(room - len(told), _LEAST_ROOM // 2))
    )
    return _join(*opening, found, *ending[:-3], told, *ending[-3:])


def _chose_passes(result: Result) -> bool:
    """Someone who names passes or counters wants to see what those measured."""
    settings = result["settings"]
    return bool(settings.get("counters")) or not set(DEFAULT_PASSES) <= set(settings["passes"])


def _shown(document: Document, verbose: bool) -> tuple[list[Result], list[Comparison]]:
    """Of a search, the last comparison: the others were told as they ended."""
    results, comparisons = document["results"], document["comparisons"]
    if "bisect" not in document or verbose:
        return results, comparisons
    last = results[-1]["id"] if results else None
    return results[-2:], [one for one in comparisons if one["new"] and one["new"]["case"] == last]


def render_comparisons(document: Document) -> str:
    """With all that decides the exit status."""
    results, comparisons = document["results"], document["comparisons"]
    leading, warnings = _warnings([], comparisons, verbose=True)
    sources = dict.fromkeys(printable(run) for one in comparisons if (run := lookup(one, "base.run_id")))
    return _join(
        leading,
        *_comparisons(comparisons, True),
        _budgets(results),
        *_failures(results),
        _fitted(warnings, None),
        wrap(f"The base is from {', '.join(sources)}.") if sources else [],
        _answer(document, True),
    )


def _answer(document: Document, verbose: bool) -> list[str]:
    """In short, it leaves out the slighter reasons, and those that the lines above have told in full."""
    if not (answer := headline(document)):
        return []
    told = [
        one
        for one in all_findings(document)
        if verbose or one.kind == answer.kind != "pass" or _is_aside(one, answer.kind)
    ]
    reasons = list(dict.fromkeys(one.text for one in told if verbose or not one.told_apart))
    most = len(reasons) if verbose else _MOST_REASONS
    more = [f"And {plural(len(reasons) - most, 'more reason')}."] if len(reasons) > most else []
    lines = [line for text in (*reasons[:most], *more) for line in wrap(printable(text), "  ", "    ")]
    return [f"{answer.headline}.", *lines]


def _is_aside(finding: Finding, kind: str) -> bool:
    """What a pass rests on, where no table shows it."""
    return kind == "pass" and finding.subject is None


def _breakdown(
    result: Result, sections: Sequence[Section] | None, detailed: bool, advises: bool
) -> list[str]:
    """Without `sections`, only the figures that the overview has no column for."""
    inputs = "Inputs of the single call" if result.get("generation") else "Inputs"
    facts = {inputs: findings.inputs(result), "Output check": findings.output_check(result)}
    facts = {"Export": findings.export(result), **facts}
    lines = (
        table([("", "Figure", overview.INTERVAL), *rows], "<>>", "  ")
        if (rows := overview.rows(result))
        else []
    )
    if sections is not None:
        lines += [line for title, fact in facts.items() if fact for line in paragraph(f"{title}: {fact}")]
        lines += [line for section in sections for line in section(result, detailed)]
        advice = [
            line for piece in result.get("advice", ()) for line in paragraph(f"Advice: {piece['message']}")
        ]
        lines += [""] * bool(advice and detailed) + advice if advises else []
    return [*wrap(printable(name_of(result))), *lines] if lines else []


def _most_harmed(results: Sequence[Result]) -> list[list[str]]:
    """Of several results, the one that has the most to gain from its advice."""
    blamed = [result for result in results if lookup(result, "quality.by_module")]
    if not blamed:
        return []
    from orchestrator.report.sections.quality import section

    worst = max(blamed, key=lambda one: lookup(one, "quality.kl_divergence") or -(SQNR.of(one) or 0))
    return [[*wrap(printable(name_of(worst))), *section(worst, False)]]


def _join(*sections: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _comparisons(comparisons: Sequence[Comparison], verbose: bool) -> list[list[str]]:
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
        said = findings.own_medians(pair)
        said += [remark for c in pair for remark in _remarks(c, verbose or c is pair[0])]
        remarks = [line for remark in said for line in wrap(remark, "  ", "    ")]
        sections.append([*wrap(printable(name), "", "  "), *titled_table(rows, ">>>><", "  "), *remarks])
    return sections


def _remarks(comparison: findings.Described, in_full: bool) -> list[str]:
    """In short, a reason is told for the leading metric, and where two figures would belie the verdict."""
    has_both = None not in (lookup(comparison, f"{side}.value") for side in ("base", "new"))
    is_told = in_full or (has_both and comparison["verdict"] in ("same", "missing"))
    return comparison["remarks"][bool(comparison["reason"]) and not is_told :]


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


def _warnings(
    results: Sequence[Result], comparisons: Sequence[Comparison], verbose: bool
) -> tuple[list[str], list[list[str]]]:
    """The lines of those that lead the summary, and of each of the rest. In short, a kind is told once."""
    several = len(results) > 1 or len(findings.by_pair(comparisons)) > 1
    kinds: dict[object, list[findings.Notice]] = {}
    for alert in findings.warnings(results, comparisons):
        kinds.setdefault(alert if verbose or alert.leads else alert.code, []).append(alert)
    leading: list[str] = []
    rest: list[list[str]] = []
    for alert, *alike in kinds.values():
        where = (
            f"{printable(alert.where)}{', and others' * bool(alike)}: "
            if several and not alert.everywhere
            else ""
        )
        lines = wrap(f"{where}{alert.message} {alert.remedy}", "Warning: ", "  ")
        if alert.leads:
            leading += lines
        else:
            rest.append(lines)
    return leading, rest


def _fitted(warnings: Sequence[list[str]], most_lines: int | None) -> list[str]:
    lines: list[str] = []
    for count, warning in enumerate(warnings):
        left = len(warnings) - count
        if count == _MOST_WARNINGS or (
            count and most_lines and len(lines) + len(warning) + (left > 1) > most_lines
        ):
            place = "--verbose" if most_lines else "--json"
            return [
                *lines,
                f"The report and {place} have {plural(left, 'more warning')}.",
            ]
        lines += warning
    return lines
