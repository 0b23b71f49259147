"""ptebench's own part of the cache. The cache's folder may be any of the user's, such as a project's.

An entry is `store()/FOLDER/NAME`, a file or a tree, and is dropped as a whole. Entries named `KEY@VERSION`
are versions of one thing.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from device_agents.errors import UsageError
from device_agents.host.cache_use import mark_used, register
from device_agents.host.files import cache_dir, write_atomically
from device_agents.ownership import partial_beside, remove

STORE = "ptebench-store"
TAG = "CACHEDIR.TAG"
_TAG_TEXT = """\
Signature: 8a477f597d28d172789f06886806bc55
# ptebench made this folder, and removes anything in it as it sees fit. Backups may skip it.
"""


def store() -> Path:
    return cache_dir() / STORE


def is_claimed() -> bool:
    return os.path.isfile(store() / TAG)


def claim(folder: str) -> Path:
    """Makes `store()/folder`, to write entries in."""
    root = store()
    if not is_claimed():
        root.mkdir(parents=True, exist_ok=True)
        if any(root.glob("[!.]*")) and not is_claimed():
            raise UsageError(
                f"ptebench keeps its cache in {root}, but did not make that folder",
                "Move it away, or set ORCHESTRATE_CACHE to another folder.",
            )
        (root / TAG).write_text(_TAG_TEXT)
        (root / ".gitignore").write_text("*\n")
    (root / folder).mkdir(exist_ok=True)
    return root / folder


@contextmanager
def workspace(folder: str) -> Iterator[Path]:
    """A folder for work in progress. One that a killed command leaves is counted, and is the first to go."""
    work = partial_beside(claim(folder) / "work")
    register(store())
    work.mkdir()
    try:
        yield work
    finally:
        remove(work, inside=work.parent)


def publish(finished: Path, entry: Path) -> Path:
    """Turns a workspace, or a file or a folder in one, into `entry`, in place of any earlier one."""
    if finished.is_dir():
        drop(entry)
    finished.replace(entry)
    mark_used(entry, is_new=True)
    return entry


def write_entry(folder: str, name: str, content: bytes | str) -> Path:
    entry = claim(folder) / name
    register(store())
    write_atomically(entry, content)
    mark_used(entry, is_new=True)
    return entry


def drop(entry: Path) -> None:
    """Renames it first, so that no run finds half of it."""
    if is_claimed() and entry.parents[1] == store() and os.path.lexists(entry):
        remove(entry.rename(partial_beside(entry)), inside=entry.parent)
