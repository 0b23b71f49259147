"""Notes which entries of the cache are used, so that the least recently used can go and those in use stay."""

import fcntl
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from device_agents.ownership import move, remove

USERS = ".users"  # holds a locked file for each process that uses the cache, dated at its first use

added: set[Path] = set()  # by this process


def mark_used(entry: Path, is_new: bool = False) -> None:
    """`entry` lies in the folder of its kind. A read-only cache keeps no record."""
    if is_new:
        added.add(entry)
    with suppress(OSError):
        register(entry.parents[1])
        os.utime(entry)


def in_use_since(root: Path) -> float:
    """When the longest-running user began. Any entry that was used later may still be needed."""
    return min((start for _, start in _users(root) if start is not None), default=float("inf"))


@cache
def register(root: Path) -> None:
    """The file stays open, and so locked, until the process ends."""
    (root / USERS).mkdir(exist_ok=True)
    for path, start in _users(root):
        if start is None:
            with suppress(OSError):
                remove(path, inside=root)
    name = f"{time.time_ns()}-{os.getpid()}"
    fcntl.flock(os.open(root / USERS / f".{name}", os.O_CREAT | os.O_RDONLY, 0o666), fcntl.LOCK_SH)
    move(root / USERS / f".{name}", root / USERS / name, inside=root)


def _users(root: Path) -> list[tuple[Path, float | None]]:
    """Each one's file, and its start unless it has ended."""
    found: list[tuple[Path, float | None]] = []
    for path in (root / USERS).glob("[0-9]*-[0-9]*"):
        with suppress(OSError), path.open() as stream:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                found.append((path, None))
            except BlockingIOError:
                found.append((path, path.stat().st_mtime))
    return found
