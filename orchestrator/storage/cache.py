"""The host's cache as a whole: what it holds, and its size limit."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from device_agents.errors import UsageError
from device_agents.host import cache_use
from device_agents.ownership import PARTIAL, earlier_cache
from device_agents.ownership.cache import drop, is_claimed, store
from orchestrator.catalogue.quantities import parse_size

LIMIT_VARIABLE = "ORCHESTRATE_CACHE_LIMIT"
DEFAULT_LIMIT = "20 GiB"
# Each kind's folders in the store.
KINDS = {
    "exports": ("exports",),
    "downloads": ("downloads", "runs"),
    "runners": ("runners", "sdk", "toolchain"),
    "derived": ("derived", "origins", "history"),
}


class Entry(NamedTuple):
    used: float
    size: int
    kind: str
    path: Path

    @property
    def is_partial(self) -> bool:
        return self.path.name.startswith(".")


def limit() -> int:
    try:
        return round(parse_size(os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT))
    except UsageError as error:
        raise UsageError(f"${LIMIT_VARIABLE}: {error.message}", error.remedy) from error


def entries(kinds: Collection[str] = KINDS) -> list[Entry]:
    """In the order of dropping: unfinished work, old versions, and then the least recently used."""
    earlier_cache.adopt_all()
    found = []
    for kind in kinds if is_claimed() else ():
        for path in (path for folder in KINDS[kind] for path in _listed(store() / folder)):
            with suppress(FileNotFoundError):  # another run has just removed it
                found.append(Entry(path.lstat().st_mtime, _size(path), kind, path))
    found.sort()
    latest = {_versioned(entry): entry for entry in found}
    return sorted(found, key=lambda entry: (not entry.is_partial, latest[_versioned(entry)] is entry))


def remove(candidates: Iterable[Entry], wanted_bytes: float = float("inf")) -> list[Entry]:
    """All unfinished work, and more until that much is freed. What a running command may be using stays."""
    removed, freed, busy_since = [], 0, cache_use.in_use_since(store())
    for entry in candidates:
        with suppress(FileNotFoundError):
            if (freed < wanted_bytes or entry.is_partial) and entry.path.lstat().st_mtime < busy_since:
                drop(entry.path)
                removed.append(entry)
                freed += entry.size
    return removed


def trim_if_grown() -> None:
    if cache_use.added:
        cache_use.added.clear()
        with suppress(OSError, UsageError):  # a run's result does not depend on it
            held = entries()
            remove(held, sum(entry.size for entry in held) - limit())


def _listed(folder: Path) -> list[Path]:
    """Without the locks, and never through a link."""
    paths = () if folder.is_symlink() else folder.glob("*")
    return [path for path in paths if not path.name.startswith(".") or PARTIAL in path.name]


def _versioned(entry: Entry) -> tuple[Path, str]:
    return entry.path.parent, entry.path.name.partition("@")[0]


def _size(path: Path) -> int:
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size
    return sum(
        os.lstat(os.path.join(folder, name)).st_size for folder, _, names in os.walk(path) for name in names
    )
