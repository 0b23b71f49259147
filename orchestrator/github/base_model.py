"""A model as another branch has it."""

import os
import subprocess
from pathlib import Path

from device_agents.errors import UsageError

GIT_SECONDS = 1800


def fetch_base_model(model: Path, ref: str, folder: Path) -> Path | None:
    """Copies the model and its companion files into `folder`. Returns nothing if the branch lacks it."""
    if not model.is_file():
        raise UsageError(f"{model} does not exist", "Export or check out the model before this step.")
    place = model.absolute().parent
    shallow = _git(place, "rev-parse", "--is-shallow-repository").strip() == b"true"
    _git(place, "fetch", "--no-tags", *(["--depth=1"] if shallow else []), "--", "origin", ref)
    names = [
        os.fsdecode(name) for name in _git(place, "ls-tree", "-z", "--name-only", "FETCH_HEAD").split(b"\0")
    ]
    if model.name not in names:
        return None
    folder.mkdir(parents=True)
    for name in names:
        if name.startswith(f"{model.stem}.") or name.endswith(".ptd"):
            with (folder / name).open("wb") as stream:
                # `--filters` makes Git LFS hand over the file instead of its pointer.
                _git(place, "cat-file", "--filters", f"FETCH_HEAD:./{name}", output=stream.fileno())
    return folder / model.name


def _git(place: Path, *arguments: str, output: int = subprocess.PIPE) -> bytes:
    remedy = "Check `base-ref` and the checkout, or pass `base-model` instead."
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=place, stdout=output, stderr=subprocess.PIPE, timeout=GIT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"git {arguments[0]} failed: {error}", remedy) from error
    if done.returncode:
        raise UsageError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}", remedy)
    return done.stdout
