"""The files behind `--samples` and `--calibration`."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from device_agents.errors import UsageError
from device_agents.host.files import HostFile

_NOT_SAMPLES = ("__macosx", "thumbs.db", "desktop.ini")


def check_exists(path: Path, flag: str) -> None:
    if not (os.path.isfile(path) or os.path.isdir(path)):
        raise UsageError(f"{path} is not a file or a folder", f"Check the path that {flag} names.")


def files_in(folder: Path) -> list[str]:
    """Their paths from the folder, in order, without what systems and editors hide there."""
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(filter(_is_shown, folders))
        if real not in seen:
            found += [
                os.path.relpath(os.path.join(parent, name), folder) for name in filter(_is_shown, files)
            ]
        seen.add(real)
    return sorted(name for name in found if (folder / name).is_file())


def labelled_files(path: Path, suffixes: Sequence[str], kind: str) -> Iterator[tuple[str, Path, str | None]]:
    """Each one's name, its path, and the subfolder that names its class."""
    folder, names = (path, files_in(path)) if path.is_dir() else (path.parent, [path.name])
    if not (chosen := [name for name in names if name.casefold().endswith(tuple(suffixes))]):
        remedy = f"Give a folder of {', '.join(suffixes[:4])} files, with a subfolder for each class."
        raise UsageError(f"{path} holds no {kind}, which this model takes", remedy)
    return ((name, folder / name, Path(name).parent.name and Path(name).parts[0]) for name in chosen)


def content_of(path: Path) -> str:
    """A digest. A folder's holds the names, which give the labels."""
    try:
        if not path.is_dir():
            return HostFile.of(path).sha256
        digest = hashlib.sha256()
        for name in files_in(path):
            digest.update(os.fsencode(f"{name}\0{HostFile.of(path / name).sha256}"))
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}", "Check the path.") from error
    return digest.hexdigest()


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name.casefold() not in _NOT_SAMPLES
