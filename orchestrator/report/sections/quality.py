"""What the quality figures rest on, the worst samples, and the modules to blame."""

from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.quality import Quality
from orchestrator.report import quality as wording
from orchestrator.report.figures import duration, percent
from orchestrator.report.layout import table
from orchestrator.report.sections import paragraph

_TOP, _TOP_IN_BRIEF = 8, 3


def section(result: Result, detailed: bool) -> list[str]:
    if not (quality := result.get("quality")):
        return []
    facts = "; ".join(filter(None, (wording.basis(quality), wording.references_own(quality))))
    lines = paragraph(f"Quality: {facts}")
    if worst := wording.worst(quality, private=True):
        lines += paragraph(f"Worst samples: {worst}")
    lines += _modules(quality, _TOP if detailed else _TOP_IN_BRIEF)
    if found := quality.get("first_difference"):
        lines += paragraph(found["text"])
    if advice := quality["advice"]:
        # On a line of its own and whole, so that it can be copied.
        lines += [
            *paragraph(f"Advice: {advice['text']}"),
            *(f"    {flag}" for flag in [wording.flag(quality)] if flag),
        ]
    return lines


def _modules(quality: Quality, count: int) -> list[str]:
    rows = [
        (
            one["module"] or "(the model itself)",
            percent(one["harm"]),
            wording.alone(one),
            duration(one["ms"]),
        )
        for one in (quality["by_module"] or [])[:count]
    ]
    return table([("Most harmful modules", "Harm", "Alone", "Time"), *rows], "<>>>", "  ") if rows else []
