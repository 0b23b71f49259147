"""Folders in the cache that are made once, whole, however many runs want them at the same time."""

import shutil
from collections.abc import Callable
from pathlib import Path

from device_agents.cache_use import mark_used
from device_agents.errors import BuildError
from device_agents.files import cache_dir


def cached_folder(
    kind: str, name: str, marker: str, make: Callable[[Path, Path], None], afresh: bool = False
) -> Path:
    """`make(folder, scratch)` fills the folder unless it exists and holds the file `marker`."""
    folder = cache_dir() / kind / name
    if (folder / marker).exists() and not afresh:
        mark_used(folder)
        return folder

    from filelock import FileLock

    scratch = folder.with_name(f".{name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{name}.lock")):
            if afresh or not (folder / marker).exists():
                _make_whole(folder, scratch, make)
    except OSError as error:
        raise BuildError(
            f"Cannot write to the cache {cache_dir()}: {error}",
            "Free some space there, or set ORCHESTRATE_CACHE to another folder.",
        ) from error
    mark_used(folder, is_new=True)
    return folder


def _make_whole(folder: Path, scratch: Path, make: Callable[[Path, Path], None]) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        (scratch / "out").mkdir(parents=True)
        make(scratch / "out", scratch)
        shutil.rmtree(folder, ignore_errors=True)
        (scratch / "out").rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
