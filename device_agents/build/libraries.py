"""Copies into a bundle the shared libraries that its files need."""

import shutil
from collections.abc import Callable
from pathlib import Path

from device_agents.build.elf import read_elf


def add_library(folder: Path, source: Path, name: str | None = None) -> Path:
    library = folder / "lib" / (name or source.name)
    library.parent.mkdir(exist_ok=True)
    shutil.copyfile(source, library)
    library.chmod(0o755)
    return library


def add_needed_libraries(folder: Path, arch: str, locate: Callable[[str], Path | None]) -> None:
    """`locate` finds a library by its name, or gives None for one that the device is to supply."""
    pending = [*folder.glob("bin/*"), *folder.glob("lib/*")]
    while pending:
        elf = read_elf(pending.pop())
        for name in elf.needed if elf and elf.arch == arch else ():
            if not (folder / "lib" / name).exists() and (source := locate(name)):
                pending.append(add_library(folder, source, name))
