"""The JSON Schema of `result.json`, made from its types."""

from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from device_agents.contract import Json
from orchestrator.catalogue.result import Document

DIALECT = "https://json-schema.org/draft/2020-12/schema"
_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def result_schema() -> Json:
    definitions: Json = {}
    root = _object(Document, definitions)
    return {"$schema": DIALECT, "title": "ptebench result.json", **root, "$defs": definitions}


def _object(kind: Any, definitions: Json) -> Json:
    hints = get_type_hints(kind, include_extras=True)
    return {
        **({"description": kind.__doc__} if kind.__doc__ else {}),
        "type": "object",
        "required": [key for key in hints if key in kind.__required_keys__],
        "properties": {key: _schema(hint, definitions) for key, hint in hints.items()},
    }


def _schema(hint: Any, definitions: Json) -> Json:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is NotRequired:
        return _schema(arguments[0], definitions)
    if origin is Annotated:
        schema = _schema(arguments[0], definitions)
        for note in arguments[1:]:
            schema |= {"description": note} if isinstance(note, str) else dict([note])
        return schema
    if origin in (Union, UnionType):
        if all(isinstance(argument, type) and argument in _PLAIN for argument in arguments):
            return {"type": [_PLAIN[argument] for argument in arguments]}
        return {"anyOf": [_schema(argument, definitions) for argument in arguments]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0], definitions)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1], definitions)}
    if is_typeddict(hint):
        name = hint.__name__[0].lower() + hint.__name__[1:]
        if name not in definitions:
            definitions[name] = _object(hint, definitions)
        return {"$ref": f"#/$defs/{name}"}
    return {} if hint is Any else {"type": _PLAIN[hint]}
