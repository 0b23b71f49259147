"""The figures that every summary leads with, as the catalogue chooses them."""

from collections.abc import Sequence

from orchestrator.catalogue.metrics import LATENCY, METRICS, Metric
from orchestrator.catalogue.result import Result
from orchestrator.report.figures import capital, heading

INTERVAL = "95% interval"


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
            interval(result, metric) if metric.per_launch(result) or metric.one_launch else "exact",
        )
        for metric in METRICS
        if metric.shown_as == "row" and (value := metric.of(result)) is not None
    ]


def interval(result: Result, metric: Metric) -> str:
    return metric.unit.show_range(metric.interval(result), metric.of(result))
