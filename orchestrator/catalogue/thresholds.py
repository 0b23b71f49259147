"""The smallest change that matters: one share for all metrics, and a share or an amount for any one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from device_agents.errors import UsageError
from orchestrator.catalogue.metrics import DEFAULT_THRESHOLD, Metric, judged, metric_named
from orchestrator.catalogue.quantities import parse_percentage

# As a plan stores it: one share, or the entries as they were written, such as ("2%", "peak_memory=1 MiB").
Asked = float | tuple[str, ...] | None


@dataclass(frozen=True)
class Threshold:
    size: float
    is_amount: bool = False  # in the metric's unit, instead of a share of the base

    def share_of(self, base: float | None) -> float:
        if not self.is_amount:
            return self.size
        return self.size / base if base else DEFAULT_THRESHOLD


def read_thresholds(texts: Iterable[str]) -> Asked:
    entries = tuple(entry.strip() for text in texts for entry in _split(text) if entry.strip())
    thresholds = _by_metric(entries)
    if not thresholds:
        raise UsageError("is empty", "Write it like 2% or peak_memory=1MiB.")
    return thresholds[None].size if list(thresholds) == [None] else entries


def threshold_of(asked: Asked, metric: Metric) -> Threshold:
    if isinstance(asked, float | int):
        return Threshold(asked)
    thresholds = _by_metric(asked or ())
    default = Threshold(metric.judging.threshold if metric.judging else DEFAULT_THRESHOLD)
    return thresholds.get(metric.name) or thresholds.get(None) or default


def is_named(asked: Asked, metric: Metric) -> bool:
    """Whether the user gave this metric a threshold of its own, and so asked for its verdict."""
    return isinstance(asked, tuple) and metric.name in _by_metric(asked)


def common_share(asked: Asked) -> float:
    """For the metrics that have no threshold of their own."""
    if isinstance(asked, float | int):
        return asked
    return _by_metric(asked or ()).get(None, Threshold(DEFAULT_THRESHOLD)).size


def _split(text: str) -> list[str]:
    """A comma between digits is left for the number's parser to refuse."""
    return re.split(r"(?<![0-9]),|,(?![0-9])", text)


def _by_metric(entries: Iterable[str]) -> dict[str | None, Threshold]:
    """A later entry replaces an earlier one, as a repeated flag does."""
    thresholds: dict[str | None, Threshold] = {}
    for entry in entries:
        name, equals, size = (part.strip() for part in entry.rpartition("="))
        if not equals:
            thresholds[None] = _share(size)
            continue
        metric = metric_named(name)
        if not metric.judging:
            names = ", ".join(judging.name for _, judging in judged())
            raise UsageError(f"{name} gets no verdict, so it takes no threshold", f"These do: {names}.")
        if size.casefold().endswith(("%", "percent")):
            thresholds[metric.name] = _share(size)
        else:
            thresholds[metric.name] = _amount(metric, size)
    return thresholds


def _share(text: str) -> Threshold:
    if (share := parse_percentage(text)) >= 1:
        raise UsageError(f"must be below 100%, not {text}")
    return Threshold(share)


def _amount(metric: Metric, text: str) -> Threshold:
    try:
        return Threshold(metric.unit.parse(text), is_amount=True)
    except UsageError as error:
        raise UsageError(error.message, f"{error.remedy} A share takes its sign, like 5%.") from error
