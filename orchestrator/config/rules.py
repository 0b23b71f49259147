"""Excludes and budgets: rules that select combinations of a suite's matrix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from device_agents.contract import DeviceSpec
from device_agents.errors import UsageError
from orchestrator.catalogue.metrics import METRICS, metric_named
from orchestrator.catalogue.settings import SETTINGS
from orchestrator.catalogue.text import suggestion
from orchestrator.config.inventory import EVERY
from orchestrator.config.node import Node
from orchestrator.config.suite_keys import LIMITS, RULES, SELECTORS
from orchestrator.config.values import read_fields, read_value


@dataclass(frozen=True)
class Cell:
    """One combination. A model that was not exported here has no backend or precision."""

    model: str
    backend: str | None
    precision: str | None
    swept: Mapping[str, Any]  # the value of each setting that sweeps
    device: str
    pool: tuple[DeviceSpec, ...]  # the inventory's devices that `device` may stand for


@dataclass(frozen=True)
class Rule:
    node: Node = field(compare=False)
    selectors: Mapping[str, tuple[Any, ...]]
    limits: Mapping[str, float]  # by the metric's name

    @property
    def axes(self) -> dict[str, tuple[Any, ...]]:
        """Its selectors besides the model and the device."""
        return {axis: wanted for axis, wanted in self.selectors.items() if axis not in ("model", "device")}

    def selects(self, cell: Cell) -> bool:
        """By the values that the suite gives, as an exclude does."""
        given = {"backend": cell.backend, "precision": cell.precision, **cell.swept}
        return all(given.get(axis) in wanted for axis, wanted in self.axes.items()) and self.reaches(cell)

    def reaches(self, cell: Cell) -> bool:
        """By the model and the device. A budget's other selectors wait for the values in effect."""
        wanted = self.selectors
        is_model = "model" not in wanted or any(_is_model(cell.model, name) for name in wanted["model"])
        return is_model and ("device" not in wanted or self._selects_device(cell))

    def check_models(self, names: Iterable[str]) -> None:
        """A misspelt name would otherwise switch a budget off in silence."""
        known = list(dict.fromkeys(names))
        for pattern in self.selectors.get("model", ()):
            if not any(_is_model(name, pattern) for name in known):
                raise self.node.error(f"no model is called {pattern!r}", suggestion(pattern, known, "names"))

    def unknown_devices(self, names: Iterable[str]) -> list[str]:
        known = list(names)
        return [pattern for pattern in self.selectors.get("device", ()) if not _is_device(known, [pattern])]

    def _selects_device(self, cell: Cell) -> bool:
        patterns = self.selectors["device"]
        if _is_device([cell.device], patterns):
            return True
        chosen = [spec.name for spec in cell.pool if _is_device([spec.name, spec.url, *spec.tags], patterns)]
        if 0 < len(chosen) < len(cell.pool):
            raise self.node.error(
                f"selects {chosen[0]}, but `{cell.device}` stands for any one of {len(cell.pool)} devices",
                f"Run on {EVERY}{cell.device} or on named devices, or select the whole tag.",
            )
        return bool(chosen)


def read_rules(node: Node | None, key: str) -> list[Rule]:
    rules = []
    for item in node.items() if node else ():
        if key == "exclude" and isinstance(item.value, str):
            raise item.error(
                "does not say what it names", f"Write `model: {item.value}` or `device: {item.value}`."
            )
        values = read_fields(item, RULES[key]["items"]["properties"])
        limits = _limits(item, values)
        if "cpus" in values and (as_sets := SETTINGS["cpus"].refine):
            with item.blamed():
                values["cpus"] = as_sets(values["cpus"])
        if not (limits if key == "budgets" else values):
            valid = [metric.budget for metric in METRICS] if key == "budgets" else list(SELECTORS)
            raise item.error("has no effect", f"Give at least one of: {', '.join(valid)}.")
        rules.append(Rule(item, {name: value for name, value in values.items() if name in SELECTORS}, limits))
    return rules


def parse_budget(text: str) -> Rule:
    """`METRIC=LIMIT`, as `--budget` takes it. It selects every case."""
    spelling, _, limit = (part.strip() for part in text.partition("="))
    if not (spelling and limit):
        raise UsageError(f"{text!r} is not METRIC=LIMIT", "Write it like latency=12ms.")
    metric, node = metric_named(spelling), Node(limit, Path("command line"), line=None)
    return Rule(node, {}, {metric.name: read_value(node, LIMITS[metric.budget])})


def _limits(item: Node, values: Mapping[str, Any]) -> dict[str, float]:
    limits: dict[str, float] = {}
    for spelling in filter(LIMITS.__contains__, values):
        metric = metric_named(spelling)
        if limits.setdefault(metric.name, values[spelling]) != values[spelling]:
            raise item.error(f"limits {metric.title} twice, under two spellings", "Keep one of the two.")
    return limits


def _is_model(name: str, pattern: str) -> bool:
    name, pattern = name.casefold(), pattern.casefold().removesuffix(".pte")
    return name == pattern or fnmatchcase(name, pattern)


def _is_device(names: Iterable[str], patterns: Iterable[str]) -> bool:
    """`pixel8` is "Pixel 8" here too, but `pi-5` is not `pi5`: an inventory may hold both."""
    wanted = [_compact(pattern).removeprefix(EVERY) for pattern in patterns]
    return any(name == one or fnmatchcase(name, one) for name in map(_compact, names) for one in wanted)


def _compact(name: str) -> str:
    return name.casefold().replace(" ", "")
