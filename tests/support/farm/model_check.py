"""Holds requests and answers against botocore's own model of the service."""

import re

import botocore.session
from botocore.validate import ParamValidator

MODEL = botocore.session.get_session().get_service_model("devicefarm")


def violations(value, shape):
    report = ParamValidator().validate(value, shape)
    return [report.generate_report()] if report.has_errors() else list(_constraints(value, shape))


def _constraints(value, shape):
    """botocore leaves enumerations, patterns and maximums to the service."""
    rules = shape.metadata
    if shape.type_name == "structure":
        for key, member in value.items():
            yield from _constraints(member, shape.members[key])
    elif shape.type_name == "list":
        for item in value:
            yield from _constraints(item, shape.member)
    elif shape.type_name == "string":
        if "enum" in rules and value not in rules["enum"]:
            yield f"{value!r} is no {shape.name}"
        if "pattern" in rules and not re.search(rules["pattern"], value):
            yield f"{value!r} does not match {shape.name}"
    if shape.type_name in ("string", "list") and len(value) > rules.get("max", len(value)):
        yield f"{shape.name} is too long"
