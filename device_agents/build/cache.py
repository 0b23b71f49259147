"""Folders in the cache that are made once, whole, however many runs want them at the same time."""

from collections.abc import Callable
from pathlib import Path

from device_agents.errors import BuildError
from device_agents.host.cache_use import mark_used, register
from device_agents.host.files import cache_dir
from device_agents.ownership import remove
from device_agents.ownership.cache import claim, publish, store
from device_agents.ownership.earlier_cache import adopt


def cached_folder(
    kind: str, name: str, marker: str, make: Callable[[Path, Path], None], afresh: bool = False
) -> Path:
    """`make(folder, scratch)` fills the folder unless it exists and holds the file `marker`."""
    folder = store() / kind / name
    adopt(folder)
    if (folder / marker).exists() and not afresh:
        mark_used(folder)
        return folder

    from filelock import FileLock

    # Always the same name, so that a compiler cache sees the same paths.
    scratch = folder.with_name(f".{name}.partial")
    try:
        claim(kind)
        register(store())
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
    remove(scratch, inside=folder.parent)
    try:
        (scratch / "out").mkdir(parents=True)
        make(scratch / "out", scratch)
        publish(scratch / "out", folder)
    finally:
        remove(scratch, inside=folder.parent)
