"""Notes which entries of the cache are used, so that the least recently used can go and those in use stay."""

import fcntl
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

USERS = ".users"  # holds a locked file for each process that uses the cache, dated at its first use

added: set[Path] = set()  # by this process


def mark_used(entry: Path, is_new: bool = False) -> None:
    """`entry` lies in the folder of its kind. A read-only cache keeps no record."""
    if is_new:
        added.add(entry)
    with suppress(OSError):
        _register(entry.parents[1])
        os.utime(entry)


def in_use_since(root: Path) -> float:
    """When the longest-running user began. Any entry that was used later may still be needed."""
    earliest = float("inf")
    for path in (root / USERS).glob("[0-9]*"):
        with suppress(OSError), path.open() as stream:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
            except BlockingIOError:
                earliest = min(earliest, path.stat().st_mtime)
    return earliest


@cache
def _register(root: Path) -> None:
    """The file stays open, and so locked, until the process ends."""
    (root / USERS).mkdir(exist_ok=True)
    in_use_since(root)  # clears away those of ended processes
    name = f"{time.time_ns()}-{os.getpid()}"
    fcntl.flock(os.open(root / USERS / f".{name}", os.O_CREAT | os.O_RDONLY, 0o666), fcntl.LOCK_SH)
    (root / USERS / f".{name}").rename(root / USERS / name)
