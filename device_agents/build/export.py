"""Writes a bundle to a folder of the user's choice."""

import shutil
from contextlib import suppress
from pathlib import Path

from device_agents.build.licences import FOLDER, write_licences
from device_agents.bundle import MANIFEST, RunnerBundle
from device_agents.errors import UsageError


def check_destination(folder: Path) -> None:
    if folder.exists() and not (
        folder.is_dir() and ((folder / MANIFEST).exists() or not any(folder.iterdir()))
    ):
        raise UsageError(f"{folder} exists, and is not a runner bundle", "Give -o a new or empty folder.")


def export_bundle(bundle: RunnerBundle, folder: Path) -> None:
    """Replaces a bundle that is there, and leaves other files alone. `verify` catches an interrupted copy."""
    if folder.resolve() == bundle.root.resolve():
        return
    with suppress(UsageError):
        for old in RunnerBundle.load(folder).files.values():
            old.path.unlink(missing_ok=True)
        shutil.rmtree(folder / FOLDER, ignore_errors=True)
    for name in (MANIFEST, *bundle.files):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(bundle.root / name, folder / name)
    write_licences(bundle, folder)
