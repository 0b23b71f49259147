"""The smallest change that matters: each metric's default, and what the user asked for instead."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from device_agents.errors import UsageError
from orchestrator.catalogue.metrics import DEFAULT_THRESHOLD, ENERGY, Metric, judged, metric_named
from orchestrator.catalogue.quantities import parse_percentage

_EARLIER_ENERGY_THRESHOLD = 0.05


@dataclass(frozen=True)
class Threshold:
    size: float
    is_amount: bool = False  # in the metric's unit, instead of a share of the base
    floor: float = 0.0  # in the metric's unit, for a share

    def at(self, base: float | None) -> "Threshold":
        """The floor, as an amount, where the share of this base is less."""
        return Threshold(self.floor, is_amount=True) if base and self.size * base < self.floor else self

    def share_of(self, base: float | None) -> float:
        binding = self.at(base)
        if not binding.is_amount:
            return binding.size
        return binding.size / base if base else DEFAULT_THRESHOLD


# As a plan stores it: one share, or the entries as they were written, such as ("2%", "peak_memory=1 MiB").
Written = float | tuple[str, ...] | None
Asked = Written | Mapping[str, Threshold]  # or as a run has fixed them, by the metric's name


def read_thresholds(texts: Iterable[str]) -> Written:
    entries = tuple(entry.strip() for text in texts for entry in _split(text) if entry.strip())
    thresholds = _by_metric(entries)
    if not thresholds:
        raise UsageError("is empty", "Write it like 2% or peak_memory=1MiB.")
    return thresholds[None].size if list(thresholds) == [None] else entries


def threshold_of(asked: Asked, metric: Metric) -> Threshold:
    given = _given(asked)
    if own := given.get(metric.name):
        return own
    judging, plain = metric.judging, given.get(None)
    if judging is None:
        return plain or Threshold(DEFAULT_THRESHOLD)
    if metric.over_samples:  # a share that allows for noisy times says nothing of quality
        return Threshold(judging.threshold, floor=judging.floor)
    if plain and not judging.guard:
        return plain
    return Threshold(max(judging.threshold, plain.size if plain else 0.0), floor=judging.floor)


def earlier_threshold(asked: Written, metric: Metric) -> Threshold:
    """That of an `ab` run whose release stored none, and held all metrics to a plain share."""
    given = _given(asked)
    default = _EARLIER_ENERGY_THRESHOLD if metric is ENERGY else DEFAULT_THRESHOLD
    return given.get(metric.name) or given.get(None) or Threshold(default)


def aimed_at(asked: Written, metric: Metric, share: float | None = None) -> Written:
    """For a search on one metric. It is held to `share`, or the user's plain one, even if it is a guard."""
    if not (metric.judging and metric.judging.guard):
        return asked if share is None else share
    if metric.over_samples and share is None and not is_named(asked, metric):
        if None not in _given(asked) and metric.judging.floor:
            return (f"{metric.name}={metric.judging.floor}",)
        share = _given(asked).get(None, Threshold(metric.judging.threshold)).size
    if share is None and (is_named(asked, metric) or None not in _given(asked)):
        return asked
    return (f"{metric.name}={100 * (common_share(asked) if share is None else share):.10f}%",)


def is_named(asked: Asked, metric: Metric) -> bool:
    """Whether the user gave this metric a threshold of its own, and so asked for its verdict."""
    return isinstance(asked, tuple) and metric.name in _by_metric(asked)


def common_share(asked: Asked) -> float:
    """For the speeds that have no threshold of their own."""
    return _given(asked).get(None, Threshold(DEFAULT_THRESHOLD)).size


def _given(asked: Asked) -> dict[str | None, Threshold]:
    """A plain share is under None."""
    if isinstance(asked, float | int):
        return {None: Threshold(asked)}
    return dict(asked.items()) if isinstance(asked, Mapping) else _by_metric(asked or ())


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
