"""Matches the labels of the user's samples to a checkpoint's classes."""

import re
from collections import defaultdict
from collections.abc import Sequence

from device_agents.errors import UsageError
from orchestrator.catalogue.text import folded, nearest

_LISTED = 6
_NUMBER = re.compile(r"(-?[0-9]{1,9})(?:[.,]0+)?")


class Classes:
    NONE = -1

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        whole, parts = defaultdict(set), defaultdict(set)
        for number, name in enumerate(names):
            whole[folded(name)].add(number)
            for part in name.split(","):  # ImageNet lists synonyms
                parts[folded(part)].add(number)
        self._numbers: dict[str, set[int]] = {**parts, **whole}

    def candidates(self, label: str) -> set[int]:
        """By name, whatever its case and spaces, or else by number."""
        if named := self._numbers.get(folded(label)):
            return named
        found = _NUMBER.fullmatch(label.strip())
        return {int(found[1])} if found and self.NONE <= int(found[1]) < len(self._names) else set()

    def number(self, label: str | None, where: str) -> int:
        if label is None or not label.strip():
            return self.NONE
        found = sorted(self.candidates(label))
        if len(found) == 1:
            return found[0]
        if found:
            numbers = " or ".join(map(str, found))
            raise UsageError(
                f"{where}: several classes are called {label!r}", f"Write its number, {numbers}."
            )
        listing = ", ".join(map(repr, self._names[:_LISTED])) + " and more" * (len(self._names) > _LISTED)
        hint = f"{nearest(label, self._names)} Its classes are {listing}".strip()
        raise UsageError(
            f"{where}: the checkpoint has no class {label[:60]!r}",
            f"{hint}, or their numbers, from 0 to {len(self._names) - 1}.",
        )
