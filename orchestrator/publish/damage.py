"""Keeps one damaged run from stopping a list of many."""

import sys
from collections.abc import Mapping
from types import NoneType

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.catalogue.text import printable
from orchestrator.publish.manifest import moment

# What reading a stored run can raise, when its files hold anything at all.
DAMAGE = (UsageError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)

_Kinds = Mapping[str, type | tuple[type, ...]]
_TEXT, _TABLE = (str, NoneType), (dict, NoneType)
_ORIGIN: _Kinds = {
    **dict.fromkeys(("commit", "branch", "commit_time", "subject"), _TEXT),
    "ci": _TABLE,
    "merged_from": (list, NoneType),
}
_RESULT: _Kinds = {
    **dict.fromkeys(("label", "model", "device", "status"), str),
    **dict.fromkeys(("method", "shape", "error"), _TEXT),
    **dict.fromkeys(("setup", "conditions", "intervals"), _TABLE),
    "metrics": dict,
    "broken_budgets": (int, NoneType),
}
_DEEPEST = 12
_LARGEST = 1e100


def check_manifest(manifest: Json) -> None:
    """Raises one of `DAMAGE` unless a history can use it."""
    _check_values({key: value for key, value in manifest.items() if key != "files"}, _DEEPEST)
    _check_kinds(manifest, {"run_id": str, "answer": _TABLE})
    origin = manifest["provenance"]
    _check_kinds(origin, _ORIGIN)
    _check_kinds(origin.get("ci") or {}, dict.fromkeys(("url", "job"), _TEXT))
    for time in (manifest["created"], origin.get("commit_time") or manifest["created"]):
        moment(time)
    texts = list(origin.get("merged_from") or ())
    if answer := manifest.get("answer"):
        _check_kinds(answer, {"kind": str, "reasons": list})
        texts += answer["reasons"]
    for result in manifest["results"]:
        _check_result(result)
        texts += result["conditions"]["doubts"] if result.get("conditions") else []
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("a list of names holds something else")


def _check_result(result: Json) -> None:
    _check_kinds(result, _RESULT)
    if setup := result.get("setup"):
        _check_kinds(setup, {"model": list, **dict.fromkeys(("runner", "executorch", "os"), _TEXT)})
    if conditions := result.get("conditions"):
        _check_kinds(conditions, {"chosen": dict, "found": dict, "doubts": list})
    figures = list(result["metrics"].values())
    for low, high in (result.get("intervals") or {}).values():
        figures += [low, high]
    figures += [size for shape in (conditions or {}).get("chosen", {}).get("shapes") or () for size in shape]
    if not all(isinstance(figure, int | float) for figure in figures):
        raise ValueError("a figure is not a number")


def _check_kinds(entry: Json, kinds: _Kinds) -> None:
    for key, kind in kinds.items():
        if not isinstance(entry.get(key), kind):
            raise ValueError(f"{key!r} is missing, or of the wrong type")


def _check_values(value: object, depth: int) -> None:
    if isinstance(value, int | float) and not abs(value) < _LARGEST:
        raise ValueError("a figure is not a finite number")
    if isinstance(value, dict | list):
        if not depth:
            raise ValueError("it is nested too deeply")
        for inner in value.values() if isinstance(value, dict) else value:
            _check_values(inner, depth - 1)


def leave_out(place: str, problem: Exception) -> None:
    if isinstance(problem, UsageError):
        what, remedy = problem.message, problem.remedy
    else:
        why = "it is nested too deeply" if isinstance(problem, RecursionError) else str(problem)[:200]
        what, remedy = f"{place} is damaged ({why})", "Restore it from a copy, or remove it."
    print(printable(f"warning: {what}, so it is left out. {remedy}"), file=sys.stderr)
