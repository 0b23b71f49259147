"""Which files ptebench made. Every removal or replacement of a host's file goes through this package.

Here is what happens inside a folder that ptebench made: its part of the cache, a run's cases, a temporary
folder. `cache` and `earlier_cache` say which part of the cache that is. Elsewhere a file must prove its
origin, by a recorded hash (`listed`) or by its own content (`outputs`).
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL = ".partial"


def lies_inside(path: Path, folder: Path) -> bool:
    """Strictly inside, and reached through no link. `path` itself may be one."""
    if path == folder or not path.is_relative_to(folder) or path.name == "..":
        return False
    return path.parent.resolve() == folder.resolve() / path.parent.relative_to(folder)


def remove(path: Path, *, inside: Path) -> None:
    """A file or a tree in the folder `inside`, which ptebench made. What a link leads to stays."""
    if lies_inside(path, inside):
        _discard(path)


def move(source: Path, target: Path, *, inside: Path) -> Path:
    """Replaces what is at `target`, in the folder `inside`, which ptebench made."""
    if source.is_dir():
        remove(target, inside=inside)
        return source.rename(target)
    if os.path.lexists(target) and not lies_inside(target, inside):
        raise FileExistsError(f"{target} is not ptebench's to replace")
    shutil.move(source, target)
    return target


def partial_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:48]}.{os.urandom(6).hex()}{PARTIAL}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new name to write, which then becomes ptebench's file `path`. If unwritten, `path` stays.

    Readers see the old file or the whole new one, even after a kill or a full disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_beside(path)
    try:
        yield partial
        if partial.exists():
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _discard(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
