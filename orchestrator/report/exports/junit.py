"""JUnit XML: a test case for each result, budget and comparison, in a suite for each device."""

from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orchestrator.catalogue.answer import Finding
from orchestrator.catalogue.answer import findings as all_findings
from orchestrator.catalogue.metrics import measured
from orchestrator.catalogue.result import Document, Result
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.wording import change, change_range
from orchestrator.report import findings

_OUTCOMES = {"failed": "failure", "regression": "failure", "undecided": "skipped", "pass": None}


def render(document: Document) -> str:
    root = Element("testsuites", name="ptebench")
    suites: dict[str, Element] = {}
    for device, case in _cases(document):
        if device not in suites:
            suites[device] = SubElement(root, "testsuite", name=printable(device))
        case.set("classname", printable(device))
        suites[device].append(case)
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for group in (root, *suites.values()):
        group.attrib.update({total: str(len(group.findall(f".//{tag}"))) for total, tag in counted.items()})
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _cases(document: Document) -> Iterator[tuple[str, Element]]:
    """A case fails only where the answer finds fault with it, and each such finding fails a case."""
    by_subject: dict[int, list[Finding]] = defaultdict(list)
    for finding in all_findings(document):
        by_subject[id(finding.subject)].append(finding)

    def case(subject: object, name: str, facts: list[str], judged: bool = True) -> Element:
        found = by_subject.pop(id(subject), [])
        outcome = _OUTCOMES[found[0].kind] if found else None
        reasons = [one.text for one in found if one.kind != "pass" and not one.told_apart]
        return _case(name, outcome or (None if judged else "skipped"), [*facts, *reasons])

    for result in document["results"]:
        yield result["device"], case(result, result["label"], _facts(result), result["status"] == "ok")
        for stored, budget in zip(result.get("budgets", ()), findings.budgets(result), strict=True):
            facts = f"{budget.state}: {budget.value} against a limit of {budget.limit}"
            name = f"{result['label']}: {budget.title} budget"
            yield result["device"], case(stored, name, [facts], budget.state == "met")
    for one in document["comparisons"]:
        c = findings.described(one)
        facts = f"{c['verdict_text']}: {change(c['ratio'])} (95% interval {change_range(c['ci95'])})"
        told = [facts, f"{c['base_text']} to {c['new_text']}", *findings.own_medians([c]), *c["remarks"]]
        yield c["device"], case(one, f"{c['name']}: {c['title']}", told, c["verdict"] in ("faster", "same"))
    for finding in (finding for found in by_subject.values() for finding in found):
        if finding.kind != "pass" or finding.subject is not None or not document["results"]:
            yield "answer", _case(finding.text, _OUTCOMES[finding.kind], [finding.text])


def _facts(result: Result) -> list[str]:
    lines = [f"{name} {value}" for name, value in measured(result).items()]
    lines += [f"warning: {alert.message} {alert.remedy}" for alert in findings.warnings([result], [])]
    if result["status"] == "ok":
        return lines
    logs = [log for failure in result["failures"] for log in (failure["log"], failure["system_log"]) if log]
    return [result["error"] or "", *logs, *lines]


def _case(name: str, outcome: str | None, paragraphs: list[str]) -> Element:
    """XML cannot hold control characters even as entities, so they are spelled out."""
    lines = [printable(line) for paragraph in paragraphs for line in paragraph.splitlines()]
    case = Element("testcase", name=printable(name))
    said = (
        SubElement(case, outcome, message=next(iter(lines), ""))
        if outcome
        else SubElement(case, "system-out")
    )
    said.text = "\n".join(lines)
    return case
