"""A value in a user's file, which knows where it stands. A scalar is text until its key gives it a type."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from device_agents.errors import UsageError
from orchestrator.catalogue.text import folded, suggestion

VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^{}\n]*))?\}")


class FileError(UsageError):
    """A mistake whose message starts with its file and line."""


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    file: Path
    line: int | None  # None for a flag, whose value the shell has already expanded
    key: str = ""  # the way here from the top, such as `models[0].threads`

    def error(self, message: str, remedy: str = "") -> FileError:
        key = f" {self.key}:" if self.key else ""
        place = f"{self.file}:{self.line}:{key} " if self.line else ""
        return FileError(place + message, remedy)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this place to any usage error that has none."""
        try:
            yield
        except FileError:
            raise
        except UsageError as error:
            raise self.error(error.message, error.remedy) from error

    def text(self) -> str:
        """The scalar, with `${VAR}` and `${VAR:-default}` filled in."""
        if self.value is None:
            raise self.error("has no value", "Give it one, or remove it.")
        if not isinstance(self.value, str):
            raise self.error(
                f"expected one value, found {self._kind}", "Quote a value that holds `: ` or `[`."
            )
        text = VARIABLE.sub(self._variable, self.value).strip() if self.line else self.value
        if not text:
            raise self.error("is empty", "Give it a value, or remove it.")
        if re.search(r"[\x00-\x1f\x7f]", text):
            remedy = "Keep it on one line, and put a value with backslashes in single quotes."
            raise self.error("holds a control character", remedy)
        return text

    def prose(self) -> str:
        """The scalar as it was written, with its spaces and line breaks."""
        return self.value if isinstance(self.value, str) and self.value else self.text()

    def path(self) -> Path:
        """A path on this host, relative to the file."""
        return self.file.absolute().parent / os.path.expanduser(self.text())

    def items(self) -> list["Node"]:
        """A list's items. One value stands for a list of one."""
        if self.value is None:
            return []
        if not isinstance(self.value, list):
            return [self]
        return [replace(item, key=f"{self.key}[{index}]") for index, item in enumerate(self.value)]

    def entries(self) -> dict[str, "Node"]:
        """A mapping whose keys are the user's own names."""
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            remedy = "Check the indentation, and that a space follows each colon."
            raise self.error(f"expected `key: value` lines, found {self._kind}", remedy)
        prefix = f"{self.key}." if self.key else ""
        return {name: replace(child, key=prefix + name) for name, child in self.value.items()}

    def fields(self, valid: Collection[str]) -> dict[str, "Node"]:
        """A mapping by its valid keys, whatever their case or separators. `x-` keys only hold anchors."""
        found: dict[str, Node] = {}
        for written, child in self.entries().items():
            if written.casefold().startswith("x-") or written == "$schema":
                continue
            key = spelled_as(written, valid)
            if key is None:
                raise child.error("unknown key", suggestion(written, valid, "keys"))
            if key in found:
                raise child.error(f"repeats the key on line {found[key].line}", "Keep one of the two.")
            found[key] = child
        return found

    @property
    def _kind(self) -> str:
        if isinstance(self.value, str):
            return "one value"
        return "a list" if isinstance(self.value, list) else "a mapping"

    def _variable(self, match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        value = os.environ.get(name) or default
        if value is None:
            raise self.error(
                f"the environment variable {name} is not set, or is empty",
                f"Set it, or give a default: ${{{name}:-VALUE}}.",
            )
        return str(value)


def composed(name: str) -> str:
    """macOS stores an accent apart from its letter; names are compared with the two joined."""
    return unicodedata.normalize("NFC", name)


def spelled_as(written: str, valid: Collection[str]) -> str | None:
    """The valid word that `Time-Budget` or `timeBudget` stands for."""
    if written in valid:
        return written
    return next((word for word in valid if folded(word) == folded(written)), None)


def lower_scheme(address: str) -> str:
    """Puts a URL's scheme, `Local` and `ALL:` in the one letter case that the rest of the program knows."""
    head, colon, rest = address.partition(":")
    is_keyword = address.lower() == "local" or address.lower().startswith("all:")
    return head.lower() + colon + rest if is_keyword or rest.startswith("//") else address
