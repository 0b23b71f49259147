"""The one answer of a run. Its exit status, every headline, JUnit and the action's outputs come from here.

Status 0 means that all that was asked for was checked, and that no regression was shown.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import find_metric
from orchestrator.catalogue.result import Budget, Comparison, Document, Result
from orchestrator.catalogue.result.conditions import Answer, Kind
from orchestrator.catalogue.result.ranking import Best, Bisect
from orchestrator.catalogue.settings import TOLERANCES
from orchestrator.catalogue.units import COUNT, UNITS
from orchestrator.catalogue.warnings import Doubt, casting
from orchestrator.catalogue.wording import (
    change,
    change_range,
    name_of,
    pair_name,
    plural,
    sentence,
    title_of,
    verdict_text,
)

# A failure outranks a regression, since the figures beside it are incomplete.
GRAVEST_FIRST: tuple[Kind, ...] = ("failed", "regression", "undecided", "pass")


class Finding(NamedTuple):
    kind: Kind
    text: str
    subject: Result | Budget | Comparison | Best | Bisect | None = None
    of_outputs: bool = False
    told_apart: bool = False  # every summary has a part of its own for these, which says more


def answer(document: Document) -> Answer:
    found = findings(document)
    return {"kind": found[0].kind, "reasons": list(dict.fromkeys(finding.text for finding in found))}


def findings(document: Document) -> list[Finding]:
    """At least one, the gravest first."""
    if search := document.get("bisect"):  # its comparisons are only its steps, and it skips what fails
        return [_of_search(search)._replace(told_apart=True)]
    found = [
        *_of_results(document),
        *_of_comparisons(document),
        *_of_rankings(document),
        *_of_suite(document),
    ]
    if not any(finding.kind != "pass" for finding in found):
        found.insert(0, _all_well(document))
    return sorted(found, key=lambda finding: (GRAVEST_FIRST.index(finding.kind), not finding.of_outputs))


def _all_well(document: Document) -> Finding:
    results, verdicts = document["results"], {one["verdict"] for one in document["comparisons"]}
    if not results and not lookup(document, "base_suite.unchanged"):
        return Finding("failed", "Nothing was measured.")
    if verdicts:
        became = "Nothing that was compared became worse."
        return Finding(
            "pass",
            became if verdicts & {"faster", "inconclusive"} else "Every change is too small to matter.",
        )
    if not results:
        return Finding("pass", "Nothing changed, so nothing was measured.")
    budgets = sum(len(result.get("budgets", ())) for result in results)
    checked = sum(lookup(result, "correctness.status") == "passed" for result in results)
    parts = [
        f"{plural(len(results), 'result')} measured",
        f"{plural(budgets, 'budget')} met" if budgets else "no budget given",
        f"{plural(checked, 'output check')} passed" if checked else "no outputs checked",
    ]
    return Finding("pass", sentence(", ".join(parts)))


def _of_results(document: Document) -> Iterator[Finding]:
    news = {lookup(one, "new.case") for one in document["comparisons"]}
    # In `compare` the base is another run's, and may have the same id.
    in_run = "base_run_id" not in document
    bases = {lookup(one, "base.case") for one in document["comparisons"] if in_run} - news
    for result in document["results"]:
        name = name_of(result)
        if result["status"] != "ok":
            yield Finding("failed", f"{name} failed.", result, told_apart=True)
        if result["id"] in bases:
            continue
        for budget in result.get("budgets", ()):
            title = title_of(budget["metric"])
            if budget["broken"]:
                yield Finding("regression", f"{name} breaks its budget for {title}.", budget, told_apart=True)
            elif budget["broken"] is None:
                why = budget.get("reason") or "it was not measured"
                yield Finding("failed", f"The budget of {name} for {title} was not judged: {why}.", budget)
        if result["status"] == "ok":
            yield from _of_own_outputs(result, is_paired=in_run and result["id"] in news)


def _of_own_outputs(result: Result, is_paired: bool) -> Iterator[Finding]:
    name = name_of(result)
    if gives_tolerance(result) and not is_paired and lookup(result, "correctness.status") != "passed":
        why = result["unmeasured"].get("correctness", "there is no reference")
        yield Finding("failed", f"The outputs of {name} were not checked: {why}.", result, of_outputs=True)
    for alert in casting(Doubt.OUTPUTS, result["warnings"]):
        yield Finding(
            "undecided", f"{name}: {sentence(alert['message'])}", result, of_outputs=True, told_apart=True
        )


def gives_tolerance(result: Result) -> bool:
    return any(result["settings"].get(name) is not None for name in TOLERANCES)


def _of_comparisons(document: Document) -> Iterator[Finding]:
    pairs: dict[object, list[Comparison]] = defaultdict(list)
    for one in document["comparisons"]:
        pairs[lookup(one, "base.case"), lookup(one, "new.case")].append(one)
    results = {result["id"]: result for result in document["results"]}
    for pair in pairs.values():
        name = f"{pair_name(pair[0])} on {pair[0]['device']}"
        for finding in _of_pair(pair, results.get(lookup(pair[0], "new.case"))):
            yield finding._replace(
                text=f"{name}: {finding.text}." if len(pairs) > 1 else sentence(finding.text)
            )


def _of_pair(pair: Sequence[Comparison], new: Result | None) -> Iterator[Finding]:
    if pair[0]["new"] is None:
        yield Finding("pass", "only the base has it, so it was not compared", pair[0])
        return
    if pair[0]["base"] is None:
        yield Finding("failed", f"not compared: {pair[0]['reason']}", pair[0])
        return
    # A fact of the programs, such as their size, takes no launch, and is no measurement.
    nothing_judged = all(one["verdict"] == "missing" or not any(one["launches"]) for one in pair)
    for one in pair:
        yield from _of_verdict(one, one.get("required", False) or (nothing_judged and one is pair[0]))
    if new and new["status"] == "ok" and not nothing_judged:
        yield from _of_paired_outputs(pair, new)


def _of_verdict(comparison: Comparison, required: bool) -> Iterator[Finding]:
    title, verdict, bounds = title_of(comparison["metric"]), comparison["verdict"], comparison["ci95"]
    if verdict in ("slower", "faster"):
        text = f"{title} is {verdict_text(comparison)} ({change(comparison['ratio'])})"
        yield Finding("regression" if verdict == "slower" else "pass", text, comparison)
    elif verdict != "same" and not required and _is_scarce(comparison):
        said = "was not compared" if verdict == "missing" else "shows no clear change"
        yield Finding("pass", f"{title} {said}: {comparison['reason']}".rstrip("."), comparison)
    elif verdict == "missing":
        # Such as instructions, on a device that cannot count them: no run there would say more.
        one_sided = (lookup(comparison, "base.value") is None) != (lookup(comparison, "new.value") is None)
        kind: Kind = "failed" if required else "undecided" if one_sided else "pass"
        yield Finding(kind, f"{title} was not compared: {comparison['reason']}".rstrip("."), comparison)
    elif verdict == "inconclusive" and bounds is None and required:  # no change could ever have shown
        yield Finding("failed", f"{title} was not compared: {comparison['reason']}", comparison)
    elif verdict == "inconclusive" and _rules_out_harm(comparison):
        yield Finding("pass", f"{title} is no worse ({change_range(bounds)})", comparison)
    elif verdict == "inconclusive":
        amount, unit = comparison.get("threshold_amount"), UNITS.get(comparison["unit"], COUNT)
        size = f"{comparison['threshold'] * 100:.3g}%" if amount is None else unit.show(amount)
        span = f": its change is {change_range(bounds)}, against a threshold of {size}"
        yield Finding("undecided", f"{title} is inconclusive" + span * bool(bounds), comparison)


def _rules_out_harm(comparison: Comparison) -> bool:
    """Of a guard, whose only open question is then whether it became better."""
    metric, bounds = find_metric(comparison["metric"]), comparison["ci95"]
    if not (metric and metric.judging and metric.judging.guard and bounds):
        return False
    threshold = comparison["threshold"]
    return bounds[1] <= 1 + threshold if metric.better == "lower" else bounds[0] >= 1 - threshold


def _is_scarce(comparison: Comparison) -> bool:
    metric = find_metric(comparison["metric"])
    return bool(metric and metric.judging and metric.judging.scarce)


def _of_paired_outputs(pair: Sequence[Comparison], new: Result) -> Iterator[Finding]:
    carrier = next((one for one in pair if one.get("outputs")), pair[0])
    tokens = [one["first_differing_token"] for one in pair if "first_differing_token" in one]
    agree = lookup(carrier, "outputs.agree")
    why = lookup(carrier, "outputs.reason") or "no outputs were kept"
    checked = lookup(new, "correctness.status") == "passed"

    def finding(kind: Kind, text: str) -> Finding:
        return Finding(kind, text, carrier, of_outputs=True)

    if lookup(carrier, "outputs.turned_non_finite"):
        yield finding("failed", "the new side's outputs hold NaN or infinity, and the base's do not")
    elif agree is False:
        yield finding("undecided", "the outputs differ")
    elif agree is None and gives_tolerance(new) and carrier["design"] != "unpaired":
        yield finding("failed", f"a tolerance was given, but the outputs were not compared: {why}")
    elif agree is None and not (checked or tokens):
        yield finding("undecided", f"the outputs were not compared: {why}")
    if tokens and tokens[0] is not None:
        yield finding("undecided", f"the generated text differs from token {tokens[0] + 1}")


def _of_rankings(document: Document) -> Iterator[Finding]:
    """Where each result is out for a failure or a budget, those have already been told."""
    by_contest: dict[tuple[str, str], list[Best]] = defaultdict(list)
    for best in document.get("best", ()):
        by_contest[best["device"], best["metric"]].append(best)
    results = {result["id"]: result for result in document["results"]}
    for (device, metric), groups in by_contest.items():
        excluded = {name: why for best in groups for name, why in best["excluded"].items()}
        budgets = (budget for name in excluded for budget in lookup(results.get(name), "budgets") or ())
        if not any(best["winner"] for best in groups) and not any(budget["broken"] for budget in budgets):
            why = "; ".join(dict.fromkeys(excluded.values()))
            yield Finding(
                "failed", sentence(f"no result on {device} is best by {title_of(metric)}: {why}"), groups[0]
            )


def _of_suite(document: Document) -> Iterator[Finding]:
    if not (suite := document.get("base_suite")):
        return
    for name in suite["added"]:
        yield Finding("undecided", f"{name} is new, so it was compared with nothing.")
    for name in suite["removed"]:
        yield Finding("undecided", f"{name} is gone from the suite.")
    for name in suite["renamed"]:
        yield Finding("pass", f"Renamed, and compared: {name}.")
    if unchanged := suite["unchanged"]:
        yield Finding("pass", f"The same on both sides: {plural(len(unchanged), 'case')}.")


def _of_search(search: Bisect) -> Finding:
    if search["state"] == "none":
        return Finding("pass", "The newest build is not worse than the oldest.", search)
    if search["state"] == "found" or (search["state"] == "undecided" and search["candidates"]):
        return Finding("regression", sentence(f"{title_of(search['metric'])} became worse"), search)
    return Finding("failed", sentence(f"the search has no answer: {search['reason']}"), search)
