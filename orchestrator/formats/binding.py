"""Which array of a `.npz` is which argument. `numpy.savez` stores keywords ahead of positional arrays."""

import re
from collections.abc import Sequence
from pathlib import Path

from device_agents.errors import UsageError

_NUMBERED = re.compile(r"(?:arr|arg|input|output)?_?([0-9]{1,6})")
_POSITIONAL = re.compile(r"arr_[0-9]+")


def by_number(keys: Sequence[str]) -> list[str] | None:
    """None unless all are numbered, as `input_1` is."""
    numbers = {key: int(found[1]) for key in keys if (found := _NUMBERED.fullmatch(key))}
    return sorted(keys, key=numbers.__getitem__) if len(numbers) == len(keys) else None


def bind(path: Path, keys: Sequence[str], names: Sequence[str]) -> list[str]:
    """The keys in the order of the arguments, as a call would take them. `names` may be unknown."""
    positional = by_number([key for key in keys if _POSITIONAL.fullmatch(key)]) or []
    keywords = [key for key in keys if key not in positional]
    free = names[len(positional) :]
    advice = f"Name them {', '.join(names)}, or give" if names else "Give"
    remedy = f"{advice} them all in order: numpy.savez(file, a, b)."
    if twice := [key for key in keywords if key in names and key not in free]:
        raise UsageError(f"{path} gives `{twice[0]}` both by position and by name", remedy)
    if set(keywords) <= set(free):
        return [*positional, *sorted(keywords, key=free.index)]
    if numbered := by_number(keys):
        if len({int(re.sub(r"\D", "", key)) for key in keys}) < len(keys):
            raise UsageError(f"Two arrays of {path} have the same number: {', '.join(keys)}", remedy)
        return numbered
    if len(keywords) > 1 and (names or positional):
        unknown = ", ".join(key for key in keywords if key not in names)
        raise UsageError(f"Cannot tell which arguments these arrays of {path} are: {unknown}", remedy)
    return [*positional, *keywords]
