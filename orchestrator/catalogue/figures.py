"""The one way to look a figure up in a result: by its dotted path."""

from collections.abc import Mapping
from typing import Any

from orchestrator.catalogue.result import Result


def lookup(entry: Mapping[str, object] | None, path: str) -> Any:
    """None where any step of the path is missing."""
    value: Any = entry
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def why_unmeasured(result: Result, path: str) -> str:
    """The reason that the result gives for a null figure, or for the nearest of its parents."""
    while path:
        if reason := result["unmeasured"].get(path):
            return reason
        path = path.rpartition(".")[0]
    return "it was not measured"


def xnnpack_timing(result: Result) -> str | None:
    """The first release stored no such key: there, a tracer build always timed XNNPACK's operators."""
    if "xnnpack_timing" in result or "XnnpackBackend" not in (result["backends"] or ()):
        return result.get("xnnpack_timing")
    return "on" if lookup(result, "runner.tracer") else "off"
