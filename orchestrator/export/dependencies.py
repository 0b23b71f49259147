"""What an export's code found when it looked around, and whether it would find the same now."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from device_agents.contract import Json
from device_agents.host.files import HostFile
from device_agents.ownership.cache import STORE

ALL_VARIABLES = "*"  # the code went through the whole environment
_NOT_CONTENT = {"__pycache__", ".DS_Store", STORE}
_SHELLS_OWN = {"_", "PWD", "OLDPWD", "SHLVL"}


def stamp(path: Path) -> list[int] | None:
    """Spares reading a large file again. Unlike the modification time, `ctime` cannot be set back."""
    with suppress(OSError):
        status = path.stat()
        return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return None


def fingerprint(path: Path) -> Json:
    return {"stamp": stamp(path), "sha256": HostFile.of(path).sha256}


def kind(path: Path) -> str:
    found = "absent"
    with suppress(OSError):
        found = "folder" if stat.S_ISDIR(path.stat().st_mode) else "file"
    with suppress(OSError):
        found += f" linked to {path.readlink()}"
    return found


def listing(path: Path) -> str | None:
    with suppress(OSError):
        return _digest(*sorted(set(os.listdir(path)) - _NOT_CONTENT))
    return None


def age(path: Path) -> list[int] | None:
    """The size and the time, by which code picks the newest or the largest of several files."""
    return (found := stamp(path)) and found[1:3]


OBSERVERS = {"kinds": kind, "listings": listing, "ages": age}


def hashed_variables(names: Iterable[str]) -> Json:
    """Salted, since a value may be a secret and CI shares the cache."""
    salt = os.urandom(16).hex()
    return {"salt": salt, "hashes": {name: _variable(name, salt) for name in sorted(names)}}


def changes(recorded: Json, folder: Path) -> Iterator[str]:
    """Names what differs now, as seen from `folder`. The files, which may need reading, come last."""
    if recorded["only_for"] not in (None, str(folder)):
        yield "the folder"
    for name, digest in recorded["variables"]["hashes"].items():
        if _variable(name, recorded["variables"]["salt"]) != digest:
            yield "the environment" if name == ALL_VARIABLES else f"${name}"
    for key, observe in OBSERVERS.items():
        for name, found in recorded[key].items():
            if observe(folder / name) != found:
                yield f"the list of files in {folder / name}" if observe is listing else name
    yield from changed_files(recorded["files"], folder)


def changed_files(fingerprints: Mapping[str, Json], folder: Path) -> Iterator[str]:
    for name, file in fingerprints.items():
        path = folder / name
        if not path.is_file() or (
            stamp(path) != file["stamp"] and HostFile.of(path).sha256 != file["sha256"]
        ):
            yield name


def _variable(name: str, salt: str) -> str | None:
    if name == ALL_VARIABLES:
        return _digest(salt, *(f"{key}={os.environ[key]}" for key in sorted(os.environ.keys() - _SHELLS_OWN)))
    return _digest(salt, os.environ[name]) if name in os.environ else None


def _digest(*texts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()
