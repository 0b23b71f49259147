"""What changed between two runs."""

from collections.abc import Sequence

from orchestrator.catalogue.shapes import show_shapes
from orchestrator.catalogue.wording import words
from orchestrator.report.history.tracks import Measured

_PARTS = {"model": "the model file", "runner": "the runner", "os": "the device's OS"}
_UNKNOWN_IF_EMPTY = ("shapes", "inputs")  # not every release and pass records them


def differing(before: Measured, after: Measured) -> list[str] | None:
    """Of `model`, `runner`, `os` and what the user chose. None where a run does not say."""
    old, new = before.result.get("setup"), after.result.get("setup")
    if not (old and new):
        return None
    if after.result["status"] != "ok":  # it may have failed before the rest was known
        return [part for part in _PARTS if old.get(part) and new.get(part) and old[part] != new[part]]
    parts = [part for part in _PARTS if old.get(part) != new.get(part)]
    old, new = before.conditions["chosen"], after.conditions["chosen"]
    return parts + [
        name
        for name in old
        if name in new and name not in _PARTS and (old[name] or None) != (new[name] or None)
        if name not in _UNKNOWN_IF_EMPTY or (old[name] and new[name])
    ]


def cause(before: Measured, after: Measured, changed: Sequence[str] | None) -> str:
    if changed is None:
        text = "The runs do not say whether the model file, the runner or the device's OS changed."
    elif not changed:
        return "The model file, the runner and the settings are the same, so the move is the device's."
    else:
        text = f"What changed: {', '.join(_named(name, before, after) for name in changed)}."
    if before.run["dirty"] or after.run["dirty"]:
        text += " A run had uncommitted changes, so no commit is to blame yet."
    return text


def _named(name: str, *ends: Measured) -> str:
    if name in ("model", "runner", "inputs"):  # their values are digests
        return _PARTS.get(name, "the inputs")
    values = [
        one.result["setup"].get(name) if name == "os" else one.conditions["chosen"][name] for one in ends
    ]
    shown = (
        show_shapes(value) if name == "shapes" else "unset" if value is None else value for value in values
    )
    return f"{_PARTS.get(name, words(name))} ({' to '.join(map(str, shown))})"
