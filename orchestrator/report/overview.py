"""The figures that every summary leads with, as the catalogue chooses them."""

from collections.abc import Sequence

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import LATENCY, METRICS, Metric
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.units import NOT_MEASURED
from orchestrator.catalogue.wording import capital
from orchestrator.report.figures import heading

INTERVAL = "95% interval"
CHECK = "Check"


def columns(wide: bool) -> list[Metric]:
    kinds = ("column", "wide column") if wide else ("column",)
    return [metric for metric in METRICS if metric.shown_as in kinds]


def header(metrics: Sequence[Metric]) -> list[str]:
    return [cell for metric in metrics for cell in (heading(metric), *[INTERVAL] * (metric is LATENCY))]


def cells(result: Result, metrics: Sequence[Metric]) -> list[str]:
    row = []
    for metric in metrics:
        row += [metric.unit.show(metric.of(result)), *[interval(result, metric)] * (metric is LATENCY)]
    return row


def rows(result: Result) -> list[tuple[str, str, str]]:
    """The title, figure and interval of each metric that only some results have."""
    return [
        (
            capital(metric.title),
            metric.unit.show(value),
            interval(result, metric)
            if metric.per_launch(result) or metric.one_launch or metric.over_samples
            else "exact",
        )
        for metric in METRICS
        if metric.shown_as == "row" and (value := metric.of(result)) is not None
    ]


def interval(result: Result, metric: Metric) -> str:
    return metric.unit.show_range(metric.interval(result), metric.of(result))


def model_name(result: Result) -> str:
    return result["model"] + ("" if result["method"] == "forward" else f".{result['method']}")


def axes(results: Sequence[Result]) -> dict[str, list[str]]:
    """Each result's value on each axis that varies among them."""
    names = dict.fromkeys(name for result in results for name in result["variant"])
    values = {name: [result["variant"].get(name, NOT_MEASURED) for result in results] for name in names}
    return {name: cells for name, cells in values.items() if len(set(cells)) > 1}


def checks(results: Sequence[Result]) -> dict[str, list[str]]:
    """The columns for the output check and the budgets, where any result has such."""
    cells = {CHECK: list(map(_check, results)), "Budgets": list(map(budget_state, results))}
    return {title: column for title, column in cells.items() if set(column) != {NOT_MEASURED}}


def budget_state(result: Result) -> str:
    states = {budget["broken"] for budget in result.get("budgets", ())}
    return "broken" if True in states else "unknown" if None in states else "met" if states else NOT_MEASURED


def _check(result: Result) -> str:
    """No figure: that of one input would seem to rank the results."""
    states = {"passed": "1 input ok", "failed": "failed"}
    return states.get(lookup(result, "correctness.status"), NOT_MEASURED)
