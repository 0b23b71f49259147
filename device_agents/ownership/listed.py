"""Files among the user's that a record of ptebench's lists with their hashes: an export's, or a bundle's."""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from device_agents.ownership import lies_inside, replacing


def unchanged(folder: Path, hashes: Mapping[str, object]) -> set[Path]:
    """Those of the named files that still have their recorded SHA-256. A link is never one of them."""
    found = set()
    for name, sha256 in hashes.items():
        path = folder / name
        with suppress(OSError):
            is_plain = lies_inside(path, folder) and path.is_file() and not path.is_symlink()
            if is_plain and HostFile.of(path).sha256 == sha256:
                found.add(path)
    return found


def check_free(targets: Iterable[Path], own: Collection[Path], remedy: str) -> None:
    """Raises `UsageError` if writing `targets` would replace a file that is not among `own`."""
    if taken := [str(path) for path in targets if os.path.lexists(path) and path not in own]:
        raise UsageError(
            f"Will not replace {', '.join(taken)}, which ptebench did not write, or which changed since",
            remedy,
        )


def replace_set(sources: Mapping[Path, Path], own: Collection[Path], remedy: str) -> None:
    """Copies each source to its key, and removes the rest of `own`, the earlier set.

    The earlier set stays whole until every file has been copied. They then appear in the order given.
    """
    check_free(sources, own, remedy)
    with ExitStack() as copies:
        for target, source in reversed(list(sources.items())):
            shutil.copy(source, copies.enter_context(replacing(target)))
        for path in own:
            if path not in sources:
                path.unlink(missing_ok=True)
