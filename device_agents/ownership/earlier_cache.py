"""What ptebench 0.2 and earlier cached. They wrote among whatever else the cache's folder held.

Only what proves its origin counts: by a hash in its name, or by the record or the lock written with it.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from device_agents.host.cache_use import USERS, in_use_since
from device_agents.host.files import HostFile, cache_dir
from device_agents.ownership import partial_beside
from device_agents.ownership.cache import claim

_SHA256 = "[0-9a-f]{64}"
_EXPORT_FILES = re.compile(r"model\..+|(entry|request|report)\.json|step\.txt")


def adopt(entry: Path) -> None:
    """Moves the earlier entry of the same name, if there is one, to `entry` in the store."""
    if not os.path.lexists(entry):
        _take(cache_dir() / entry.parent.name / entry.name)


def adopt_all() -> None:
    """In the store, they are counted, and dropped in their turn."""
    for folder in _PROOFS:
        # An unfinished build, whose name begins with a dot, goes before the lock that proves it.
        for path in sorted((cache_dir() / folder).glob("*")):
            _take(path)


def left_alone() -> list[Path]:
    """What lies where an earlier release wrote, if one did, and may be the user's."""
    if not (cache_dir() / USERS).is_dir():
        return []
    folders = (cache_dir() / name for name in (*_PROOFS, "history"))
    return sorted(path for folder in folders for path in folder.glob("[!.]*"))


def _take(earlier: Path) -> None:
    with suppress(OSError):  # a read-only cache, or another run was faster
        if _is_entry(earlier) and earlier.stat().st_mtime < in_use_since(cache_dir()):
            entry = claim(earlier.parent.name) / earlier.name
            earlier.rename(partial_beside(entry) if os.path.lexists(entry) else entry)
            if _is_lock(_lock_of(earlier)) and not _finished(earlier).exists():
                _lock_of(earlier).unlink()


def _is_entry(path: Path) -> bool:
    proof = _PROOFS.get(path.parent.name)
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        return proof is not None and not (path.is_symlink() or path.parent.is_symlink()) and proof(path)
    return False


def _finished(path: Path) -> Path:
    """What an unfinished build would have become; any other path as it is."""
    return path.with_name(re.sub(r"^\.(.+)\.partial$", r"\1", path.name))


def _lock_of(path: Path) -> Path:
    return path.with_name(f".{_finished(path).name}.lock")


def _is_lock(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size


def _files(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if not path.is_dir()}


def _keys(path: Path) -> set[str]:
    return set(json.loads(path.read_bytes()).keys())


def _is_built(path: Path, *marks: str) -> bool:
    marks = marks if path == _finished(path) else ("out",)
    return _is_lock(_lock_of(path)) and any((path / mark).exists() for mark in marks)


def _is_runner(path: Path) -> bool:
    if not _is_built(path, "bundle.json"):
        return False
    if path.name.startswith("."):
        return True
    return _files(path).keys() <= {"bundle.json", *json.loads((path / "bundle.json").read_bytes())["files"]}


def _is_export(path: Path) -> bool:
    def is_part(part: Path) -> bool:
        if re.fullmatch("partial-[0-9a-f]{12}", part.name):
            return "source" in _keys(part / "request.json")
        if part.name.isdecimal():
            is_only_ours = all(map(_EXPORT_FILES.fullmatch, _files(part)))
            return is_only_ours and _keys(part / "entry.json") == {"read", "written"}
        return part.name in ("lock", "failed.log")

    is_named = re.fullmatch("[0-9a-f]{24}", path.name)
    return bool(is_named) and any(path.iterdir()) and all(map(is_part, path.iterdir()))


def _is_download(path: Path) -> bool:
    if re.fullmatch(rf"{_SHA256}\.json", path.name):
        return _keys(path) == {"version", "sha256"}
    if re.fullmatch(_SHA256, path.name):
        return {HostFile.of(file).sha256 for file in path.iterdir()} == {path.name}
    return bool(re.fullmatch(r"\.[0-9a-f]{16}\.partial(\.[0-9A-Fa-f]{8})?", path.name)) and path.is_file()


def _is_fetched_run(path: Path) -> bool:
    """Its name is the hash of its manifest's list of files, so one that has changed since proves nothing."""
    if not re.fullmatch("[0-9a-f]{16}", path.name):
        return False
    files = {name: HostFile.of(file) for name, file in sorted(_files(path).items())}
    listing = {name: {"size": file.size, "sha256": file.sha256} for name, file in files.items()}
    return hashlib.sha256((json.dumps(listing, indent=1) + "\n").encode()).hexdigest()[:16] == path.name


def _is_derived(path: Path) -> bool:
    return (
        bool(re.fullmatch(rf"{_SHA256}\.(bin|npz|pte)", path.name)) and HostFile.of(path).sha256 == path.stem
    )


def _is_origins(path: Path) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{24}\.json", path.name)) and _keys(path) == {
        "format",
        "sha256",
        "methods",
    }


_PROOFS: dict[str, Callable[[Path], bool]] = {
    "exports": _is_export,
    "downloads": _is_download,
    "runs": _is_fetched_run,
    "runners": _is_runner,
    "sdk": lambda path: _is_built(path, "include/executorch/runtime/executor/program.h"),
    "toolchain": lambda path: _is_built(path, "zig", "ld.lld"),
    "derived": _is_derived,
    "origins": _is_origins,
}
