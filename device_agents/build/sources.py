"""The runner's C++ sources, which ship inside this package."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

RUNNER_SOURCES = Path(__file__).parent.parent / "runner"


def platform_shell(name: str) -> Path:
    """The folder `android` or `ios`: inside the installed package, or beside it in a checkout."""
    packaged = RUNNER_SOURCES.parent / "platforms" / name
    return packaged if packaged.is_dir() else RUNNER_SOURCES.parents[1] / name


def build_key(*settings: str, also: Sequence[Path] = ()) -> str:
    """Changes with the runner's sources, the code that builds them, the folders `also`, and `settings`."""
    digest = hashlib.sha256(repr(settings).encode(errors="backslashreplace"))
    for root in (RUNNER_SOURCES, Path(__file__).parent, *also):
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
            for name in sorted(names):
                path = os.path.join(folder, name)
                with open(path, "rb") as source:
                    digest.update(os.fsencode(path.removeprefix(str(root))) + b"\0" + source.read() + b"\0")
    return digest.hexdigest()[:16]
