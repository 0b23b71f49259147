"""Users' and devices' text, made safe for where it goes."""

import os
import re
from collections.abc import Iterable

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Shows control characters instead of letting a terminal obey them. Keeps tabs and newlines."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def discard_output(descriptor: int) -> None:
    """For a stream whose reader has left: later writes, and Python's last flush, then succeed."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)


def slug(text: str, limit: int = 40) -> str:
    """A readable file name for `text`. Different texts may share one."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text)[:limit].strip("-_") or "x"


def nearest(word: str, choices: Iterable[str]) -> str:
    """A question that suggests the closest choices, or nothing when none is close."""
    import difflib

    matches = difflib.get_close_matches(word, list(choices), n=3)
    return f"Did you mean {' or '.join(map(repr, matches))}?" if matches else ""
