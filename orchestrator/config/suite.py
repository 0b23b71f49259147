"""Reads a suite, and checks all of it before anything is exported or downloaded."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.config.model_sources import ModelSource, read_sources
from orchestrator.config.node import Node, lower_scheme
from orchestrator.config.rules import Rule, read_rules
from orchestrator.config.setting_values import read_setting
from orchestrator.config.suite_keys import AXES, MODEL_KEYS, OPTIONS, SETTING_KEYS, SUITE_KEYS
from orchestrator.config.values import read_value
from orchestrator.config.yaml_file import read_yaml
from orchestrator.export.request import Source
from orchestrator.storage.location import Location

EXPORT_AXES = ("backends", "precisions")


@dataclass(frozen=True)
class Options:
    values: Mapping[str, Any]  # axes and settings
    nodes: Mapping[str, Node]  # where each of them stands
    excludes: tuple[Rule, ...]
    budgets: tuple[Rule, ...]

    def over(self, defaults: "Options") -> "Options":
        """Values replace the defaults, and rules add to them."""
        return Options(
            {**defaults.values, **self.values},
            {**defaults.nodes, **self.nodes},
            defaults.excludes + self.excludes,
            defaults.budgets + self.budgets,
        )


@dataclass(frozen=True)
class SuiteModel:
    source: ModelSource
    options: Options


@dataclass(frozen=True)
class Suite:
    models: tuple[SuiteModel, ...]
    upload: Node | None  # read only if no flag replaces it, so its variables need not be set

    def rules(self) -> list[Rule]:
        return self.excludes() + self.budgets()

    def excludes(self) -> list[Rule]:
        return list({id(rule): rule for model in self.models for rule in model.options.excludes}.values())

    def budgets(self) -> list[Rule]:
        return list({id(rule): rule for model in self.models for rule in model.options.budgets}.values())

    def upload_address(self) -> str | None:
        if self.upload is None:
            return None
        with self.upload.blamed():
            return str(Location.parse(lower_scheme(self.upload.text())))


def load_suite(path: Path) -> Suite:
    root = read_yaml(path)
    top = root.fields(SUITE_KEYS)
    if "models" not in top or not top["models"].items():
        is_inventory = "devices" in top and isinstance(top["devices"].value, dict)
        remedy = "Pass an inventory with --devices." if is_inventory else "Add `models: [model.pte]`."
        raise top.get("models", root).error("the suite lists no models", remedy)
    defaults = _options(_shared_fields(top))
    models = tuple(model for entry in top["models"].items() for model in _models(entry, defaults))
    suite = Suite(models, top.get("upload"))
    for rule in suite.rules():
        rule.check_models(model.source.name for model in models)
    return suite


def _shared_fields(top: dict[str, Node]) -> dict[str, Node]:
    defaults = top["defaults"].fields(OPTIONS) if "defaults" in top else {}
    for key, node in defaults.items():
        if key in top:
            raise node.error(f"repeats the key on line {top[key].line}", "Keep one of the two.")
    return top | defaults


def _models(entry: Node, defaults: Options) -> list[SuiteModel]:
    fields = entry.fields(MODEL_KEYS) if isinstance(entry.value, dict) else {}
    sources = read_sources(entry, fields)
    for axis in EXPORT_AXES:
        if axis in fields and not isinstance(sources[0].origin, Source):
            raise fields[axis].error("applies only to a model that the suite exports", "Remove it.")
    options = _options(fields).over(defaults)
    return [SuiteModel(source, options) for source in sources]


def _options(fields: dict[str, Node]) -> Options:
    nodes: dict[str, Node] = {}
    for key, node in fields.items():
        if key in AXES or key in SETTING_KEYS:
            first = nodes.setdefault(SETTING_KEYS.get(key, key), node)
            if first is not node:
                raise node.error(f"repeats the key on line {first.line}", "Keep one of the two.")
    values = {
        key: read_value(node, AXES[key]) if key in AXES else read_setting(key, node)
        for key, node in nodes.items()
    }
    excludes, budgets = (tuple(read_rules(fields.get(key), key)) for key in ("exclude", "budgets"))
    return Options(values, nodes, excludes, budgets)
