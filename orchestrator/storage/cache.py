"""The host's cache as a whole: what it holds, and its size limit."""

import os
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from device_agents import cache_use
from device_agents.errors import UsageError
from device_agents.files import cache_dir
from orchestrator.catalogue.quantities import parse_size

LIMIT_VARIABLE = "ORCHESTRATE_CACHE_LIMIT"
DEFAULT_LIMIT = "20 GiB"
# Each kind's folders. Nothing else in the cache is ever removed: the user fills `offline` by hand.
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


def limit() -> int:
    try:
        return round(parse_size(os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT))
    except UsageError as error:
        raise UsageError(f"${LIMIT_VARIABLE}: {error.message}", error.remedy) from error


def entries(kinds: Collection[str] = KINDS) -> list[Entry]:
    """The least recently used first."""
    found = []
    for kind in kinds:
        for path in (path for folder in KINDS[kind] for path in (cache_dir() / folder).glob("[!.]*")):
            with suppress(FileNotFoundError):  # another run has just removed it
                found.append(Entry(path.lstat().st_mtime, _size(path), kind, path))
    return sorted(found)


def remove(candidates: Iterable[Entry], wanted_bytes: float = float("inf")) -> list[Entry]:
    """Until that much is freed. What a running command may be using stays."""
    removed, freed, busy_since = [], 0, cache_use.in_use_since(cache_dir())
    for entry in candidates:
        with suppress(FileNotFoundError):
            if freed < wanted_bytes and entry.path.lstat().st_mtime < busy_since:
                # Renamed first, so that no run finds half of it.
                gone = entry.path.rename(entry.path.with_name(f".{entry.path.name}.{os.getpid()}.removed"))
                if gone.is_dir() and not gone.is_symlink():
                    shutil.rmtree(gone)
                else:
                    gone.unlink()
                removed.append(entry)
                freed += entry.size
    return removed


def trim_if_grown() -> None:
    if cache_use.added:
        cache_use.added.clear()
        with suppress(OSError):  # a run's result does not depend on it
            held = entries()
            remove(held, sum(entry.size for entry in held) - limit())


def _size(path: Path) -> int:
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return sum(os.lstat(file).st_size for file in files) if path.is_dir() else path.lstat().st_size
