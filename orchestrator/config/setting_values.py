"""Reads a setting's value. A flag and the suite's key of the same name share this."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrator.catalogue.settings import SETTINGS, Schema, several
from orchestrator.config.node import Node
from orchestrator.config.values import read_value


def setting_schema(name: str) -> Schema:
    setting = SETTINGS[name]
    if setting.sweeps:
        return several(setting.one_value, f"{setting.description} Several values give a result each.")
    return {**setting.schema, "description": setting.description}


def parse_setting(name: str, text: str | Sequence[str]) -> Any:
    """A flag's value. Relative paths start from the current folder."""
    place = Path("command line")
    value = text if isinstance(text, str) else [Node(one, place, line=None) for one in text]
    return read_setting(name, Node(value, place, line=None))


def parse_choices(names: Sequence[str], text: str) -> tuple[str, ...]:
    schema = several({"type": "string", "enum": list(names)})
    return tuple(read_value(Node(text, Path("command line"), line=None), schema))


def read_setting(name: str, node: Node) -> Any:
    """A setting that sweeps gives a tuple where it has several values."""
    setting = SETTINGS[name]
    value = read_value(node, setting_schema(name))
    with node.blamed():
        value = setting.refine(value) if setting.refine else value
    return value[0] if setting.sweeps and len(value) == 1 else value
