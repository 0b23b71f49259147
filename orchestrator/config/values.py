"""Gives a node the type that its key's JSON Schema names."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from orchestrator.catalogue import quantities
from orchestrator.catalogue.settings import Schema
from orchestrator.catalogue.shapes import parse_shapes, show_shapes
from orchestrator.catalogue.text import suggestion
from orchestrator.catalogue.units import UNITS
from orchestrator.config.node import Node, composed, spelled_as

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_BOUNDS = (
    ("minimum", operator.ge, "at least"),
    ("exclusiveMinimum", operator.gt, "more than"),
    ("maximum", operator.le, "at most"),
)
# By `format`, else by `type`.
_PARSERS: dict[str, Callable[[str], float]] = {
    "integer": quantities.parse_integer,
    "number": quantities.parse_number,
    "seconds": quantities.parse_duration,
    "decibels": quantities.parse_decibels,
    **{name: unit.parse for name, unit in UNITS.items()},
}


def read_fields(node: Node, properties: Mapping[str, Schema]) -> dict[str, Any]:
    return {key: read_value(child, properties[key]) for key, child in node.fields(properties).items()}


def read_value(node: Node, schema: Schema) -> Any:
    kind = schema.get("format", schema["type"])
    if kind == "array":
        return _read_list(node, schema)
    if kind == "object":
        return _read_object(node, schema)
    if kind == "path":
        return str(node.path())
    if kind == "prose":
        return node.prose()
    if kind == "shape":
        with node.blamed():
            return show_shapes(parse_shapes(node.text()))
    if kind == "boolean":
        return _read_boolean(node)
    if isinstance(kind, str) and kind in _PARSERS:
        return _read_quantity(node, schema, kind)
    return _read_text(node, schema)


def _read_object(node: Node, schema: Schema) -> dict[str, Any]:
    values = read_fields(node, schema["properties"])
    if missing := [key for key in schema.get("required", ()) if key not in values]:
        raise node.error(f"has no `{missing[0]}`", f"It needs {', '.join(schema['required'])}.")
    return values


def _read_list(node: Node, schema: Schema) -> tuple[Any, ...]:
    items = node.items()
    splits = schema["items"].get("format") != "unsplit"
    if splits and isinstance(node.value, str) and "," in node.text() and "=" not in node.text():
        items = [replace(node, value=part) for part in node.text().split(",") if part.strip()]
    if len(items) < schema.get("minItems", 0):
        raise node.error("is empty", "List at least one, or remove the key.")
    values = tuple(read_value(item, schema["items"]) for item in items)
    return values if schema["items"]["type"] == "object" or not splits else tuple(dict.fromkeys(values))


def _read_boolean(node: Node) -> bool:
    if node.text().casefold() not in _BOOLEANS:
        raise node.error(f"{node.text()!r} is neither true nor false", "Write true or false.")
    return _BOOLEANS[node.text().casefold()]


def _read_quantity(node: Node, schema: Schema, kind: str) -> float:
    with node.blamed():
        value = _PARSERS[kind](node.text())
    for keyword, holds, wording in _BOUNDS:
        if keyword in schema and not holds(value, schema[keyword]):
            raise node.error(f"must be {wording} {schema[keyword]}, not {node.text()}")
    return value


def _read_text(node: Node, schema: Schema) -> str:
    text = composed(node.text())
    if "enum" in schema:
        choice = spelled_as(text, schema["enum"])
        if choice is None:
            raise node.error(f"unknown value {text!r}", suggestion(text, schema["enum"], "values"))
        return choice
    if "pattern" in schema and not re.search(schema["pattern"], text):
        example = f" Write it like {schema['default']}." if "default" in schema else ""
        raise node.error(f"{text!r} is not valid here", schema.get("description", "") + example)
    return text
