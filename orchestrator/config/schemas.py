"""The published JSON Schemas, made from the tables that the readers use."""

from device_agents.contract import Json
from orchestrator.catalogue.result.schema import DIALECT
from orchestrator.catalogue.settings import Schema
from orchestrator.catalogue.units import UNITS
from orchestrator.config.inventory_file import DEVICE_KEYS
from orchestrator.config.suite_keys import SUITE_KEYS

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_UNIT_PATTERNS = {
    "seconds": r"^[0-9.]+\S* ?\S*$",
    **{name: unit.pattern for name, unit in UNITS.items()},
    "decibels": r"^-?[0-9.]+ ?[dD][bB]$",
}


def suite_schema() -> Json:
    return _document("ptebench suite", {"type": "object", "properties": SUITE_KEYS, "required": ["models"]})


def inventory_schema() -> Json:
    device = {"type": ["string", "object"], "properties": DEVICE_KEYS, "required": ["url"]}
    devices = {"type": ["object", "null"], "additionalProperties": device, "description": "Devices by name."}
    return _document("ptebench inventory", {"type": "object", "properties": {"devices": devices}})


def _document(title: str, root: Schema) -> Json:
    definitions: Json = {}
    return {"$schema": DIALECT, "title": title, **_published(root, definitions), "$defs": definitions}


def _published(schema: Schema, definitions: Json) -> Json:
    """Widens a schema to what the reader also takes: one value for a list, units, and variables."""
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    own = {key: value for key, value in schema.items() if key not in (*notes, "format")}
    if "properties" in own:
        own["properties"] = {
            key: _reference(key, _published(value, definitions), definitions)
            for key, value in own["properties"].items()
        }
        own |= {"patternProperties": {r"^(x-|\$schema$)": {}}, "additionalProperties": False}
    elif "additionalProperties" in own:
        own["additionalProperties"] = _published(own["additionalProperties"], definitions)
    elif "items" in own:
        item = _published(own["items"], definitions)
        own = {"anyOf": [{**own, "items": item}, item]}
    elif schema.get("format") in _UNIT_PATTERNS:
        with_unit = {"type": "string", "pattern": _UNIT_PATTERNS[schema["format"]]}
        own = {"anyOf": [*([own] if own["type"] == "number" else []), with_unit, _VARIABLE]}
    elif own.keys() <= {"type", "minLength"} and own["type"] == "string":
        own["type"] = ["string", "number"]  # a serial or a version needs no quotes
    else:
        own = {"anyOf": [own, _VARIABLE]}
    return {**notes, **own}


def _reference(key: str, schema: Json, definitions: Json) -> Json:
    """A key that means the same in several places is defined once."""
    return {"$ref": f"#/$defs/{key}"} if definitions.setdefault(key, schema) == schema else schema
