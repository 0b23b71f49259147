"""The keys of a suite. The reader and the published JSON Schema both come from these tables."""

from orchestrator.catalogue.metrics import METRICS
from orchestrator.catalogue.settings import SETTINGS, SWEPT, Schema, several
from orchestrator.catalogue.units import COUNT, FACTOR, SHARE
from orchestrator.config.setting_values import setting_schema
from orchestrator.export.request import BACKENDS, PRECISIONS, SPEC_FORMS

_TEXT: Schema = {"type": "string"}
_BACKEND: Schema = {"type": "string", "enum": list(BACKENDS)}
_PRECISION: Schema = {"type": "string", "enum": list(PRECISIONS)}

AXES: dict[str, Schema] = {
    "backends": several(_BACKEND, "The backends to export for."),
    "precisions": several(_PRECISION, "The precisions to export in."),
    "devices": several(_TEXT, "Inventory names, tags, all:TAG, phone models or URLs."),
    "methods": several(_TEXT, "Methods, or patterns of them."),
}
SELECTORS: dict[str, Schema] = {
    "model": several(_TEXT, "Models' names, or patterns of them."),
    "backend": several(_BACKEND, "Backends of exported models."),
    "precision": several(_PRECISION, "Precisions of exported models."),
    **{name: several(SETTINGS[name].one_value, SETTINGS[name].description) for name in SWEPT},
    "device": several(_TEXT, "Devices' names or tags, or patterns of them."),
}
# By every spelling. Only a count, a share or a factor may stand without a unit.
LIMITS: dict[str, Schema] = {
    spelling: {
        "type": "number" if metric.unit in (COUNT, SHARE, FACTOR) else "string",
        "format": metric.unit.name,
        "minimum" if metric.unit is SHARE else "exclusiveMinimum": 0,
        "description": metric.description,
    }
    for metric in METRICS
    for spelling in metric.spellings
}
RULES: dict[str, Schema] = {
    "exclude": {
        "type": "array",
        "items": {"type": "object", "properties": SELECTORS, "minProperties": 1},
        "description": "Combinations to leave out.",
    },
    "budgets": {
        "type": "array",
        "items": {"type": "object", "properties": {**LIMITS, **SELECTORS}, "minProperties": 1},
        "description": "Limits, each for the combinations that it selects, or else for all.",
    },
}
# These stand at the top, under `defaults`, or in a model's entry.
SETTING_KEYS = {key: name for name, setting in SETTINGS.items() for key in (name, setting.alias) if key}
OPTIONS: dict[str, Schema] = {
    **AXES,
    **RULES,
    **{key: setting_schema(name) for key, name in SETTING_KEYS.items()},
}

MODEL_KEYS: dict[str, Schema] = {
    "path": {"type": "string", "description": "A .pte or .bpte file, or a glob, relative to the suite."},
    "url": {"type": "string", "description": "An s3:// or https:// address of one."},
    "export": {"type": "string", "description": f"What to export: {SPEC_FORMS}."},
    "name": {"type": "string", "description": "The model's name in results."},
    "sha256": {
        "type": "string",
        "pattern": "^([Ss][Hh][Aa]256:)?[0-9A-Fa-f]{64}$",
        "description": "The file's SHA-256 is 64 hexadecimal digits.",
    },
    **OPTIONS,
}
SOURCE_KEYS = ("path", "url", "export")

SUITE_KEYS: dict[str, Schema] = {
    "models": several(
        {
            "type": ["string", "object"],
            "properties": MODEL_KEYS,
            "oneOf": [{"type": "string"}, *({"type": "object", "required": [key]} for key in SOURCE_KEYS)],
        },
        "Paths, globs, addresses or export specs.",
    ),
    "defaults": {"type": "object", "properties": OPTIONS, "description": "Options for every model."},
    "upload": {"type": "string", "description": "Where the run folder goes: s3://BUCKET/PREFIX."},
    **OPTIONS,
}
