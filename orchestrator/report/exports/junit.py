"""JUnit XML: a test case for each result, budget and comparison, in a suite for each device."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orchestrator.catalogue.metrics import measured
from orchestrator.catalogue.result import Document, Result
from orchestrator.catalogue.text import printable
from orchestrator.report import findings
from orchestrator.report.figures import change, change_range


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
    for result in document["results"]:
        yield result["device"], _result(result)
        for budget in findings.budgets(result):
            outcome = "failure" if budget.broken else None if budget.state == "met" else "skipped"
            facts = f"{budget.state}: {budget.value} against a limit of {budget.limit}"
            yield result["device"], _case(f"{result['label']}: {budget.title} budget", outcome, [facts])
    for c in map(findings.described, document["comparisons"]):
        outcome = {"slower": "failure", "missing": "skipped", "inconclusive": "skipped"}.get(c["verdict"])
        facts = f"{c['verdict_text']}: {change(c['ratio'])} (95% interval {change_range(c['ci95'])})"
        sides = [f"{c['base_text']} to {c['new_text']}", *findings.own_medians([c])]
        yield c["device"], _case(f"{c['name']}: {c['title']}", outcome, [facts, *sides, *c["remarks"]])


def _result(result: Result) -> Element:
    lines = [f"{name} {value}" for name, value in measured(result).items()]
    lines += [f"warning: {alert.message} {alert.remedy}" for alert in findings.warnings([result], [])]
    if result["status"] == "ok":
        return _case(result["label"], None, lines)
    logs = [log for failure in result["failures"] for log in (failure["log"], failure["system_log"]) if log]
    return _case(result["label"], "failure", [result["error"] or "", *logs, *lines])


def _case(name: str, outcome: str | None, paragraphs: list[str]) -> Element:
    """XML cannot hold control characters even as entities, so they are spelled out."""
    lines = [printable(line) for paragraph in paragraphs for line in paragraph.splitlines()]
    case = Element("testcase", name=printable(name))
    said = SubElement(case, outcome, message=lines[0]) if outcome else SubElement(case, "system-out")
    said.text = "\n".join(lines)
    return case
