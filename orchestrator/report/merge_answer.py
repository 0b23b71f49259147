"""Answers "can I merge?" from a run's comparisons, for the top of its page and of its Markdown."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result import Document
from orchestrator.report import findings
from orchestrator.report.figures import capital, change, change_range, name_of

Kind = Literal["stop", "outputs", "undecided", "gain", "aside"]
# The gravest kind of reason gives the headline.
_HEADLINES: dict[Kind, tuple[str, str]] = {
    "stop": ("bad", "Do not merge"),
    "outputs": ("warn", "Check the outputs before you merge"),
    "undecided": ("warn", "Not decided: this run cannot say that it is safe to merge"),
    "gain": ("good", "Safe to merge: nothing that was compared became worse"),
}


class Answer(NamedTuple):
    tone: str
    headline: str
    reasons: list[str]  # the gravest first


def answer(document: Document) -> Answer | None:
    """None without comparisons, and for a search among builds, whose comparisons are its steps."""
    if not document["comparisons"] or "bisect" in document:
        return None
    reasons = sorted(_reasons(document), key=lambda reason: get_args(Kind).index(reason[0]))
    if not reasons or reasons[0][0] == "aside":
        judged = any(one["verdict"] == "same" for one in document["comparisons"])
        first: tuple[Kind, str] = ("gain", "Every change is too small to matter.")
        reasons.insert(0, first if judged else ("undecided", "Nothing could be compared."))
    return Answer(*_HEADLINES[reasons[0][0]], list(dict.fromkeys(text for _, text in reasons)))


def _reasons(document: Document) -> Iterator[tuple[Kind, str]]:
    bases = {lookup(one, "base.case") for one in document["comparisons"]}
    bases -= {lookup(one, "new.case") for one in document["comparisons"]}
    for result in document["results"]:
        is_base = result["id"] in bases
        if result["status"] != "ok":
            yield "undecided" if is_base else "stop", f"{name_of(result)} failed."
        for budget in findings.budgets(result):
            if budget.broken and not is_base:
                yield "stop", f"{name_of(result)} breaks its budget for {budget.title}."
    pairs = findings.by_pair(document["comparisons"])
    for name, pair in pairs.items():
        for comparison in pair:
            for kind, text in _of_comparison(comparison):
                yield kind, f"{name}: {text}." if len(pairs) > 1 else f"{capital(text)}."


def _of_comparison(comparison: findings.Described) -> Iterator[tuple[Kind, str]]:
    title, verdict, bounds = comparison["title"], comparison["verdict"], comparison["ci95"]
    if lookup(comparison, "outputs.agree") is False:
        yield "outputs", "the outputs differ"
    elif comparison.get("outputs") and lookup(comparison, "outputs.agree") is None:
        yield "aside", "the outputs could not be compared"
    if (token := comparison.get("first_differing_token")) is not None:
        yield "outputs", f"the generated text differs from token {token + 1}"
    if verdict in ("slower", "faster"):
        text = f"{title} is {comparison['verdict_text']} ({change(comparison['ratio'])})"
        yield "stop" if verdict == "slower" else "gain", text
    elif verdict == "missing":
        # Such as instructions, on a device that cannot count them: no run there would say more.
        sides = comparison["base"], comparison["new"]
        neither = all(side and side["value"] is None for side in sides)
        yield (
            ("aside", f"neither side has a figure for {title}")
            if neither
            else ("undecided", f"not compared: {title}")
        )
    elif verdict == "inconclusive":
        span = f": its change is {change_range(bounds)}, against a threshold of {comparison['threshold']:.1%}"
        yield "undecided", f"{title} is inconclusive" + span * bool(bounds)
