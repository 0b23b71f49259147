"""Keeps the command of `bisect --build` for `--resume`.

Any word of it may be a secret, so it stays out of the run folder and the cache, which CI both hands on.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from device_agents.ownership import remove


def remember(run_id: str, command: str) -> None:
    """Only its user can read it. Without a writable home, resuming takes `--build` again."""
    path = _path(run_id)
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
            stream.write(os.fsencode(command))


def recall(run_id: str) -> str | None:
    try:
        return os.fsdecode(_path(run_id).read_bytes()) or None
    except OSError:
        return None


def forget(run_id: str) -> None:
    with suppress(OSError):
        remove(_path(run_id), inside=_path(run_id).parent)


def _path(run_id: str) -> Path:
    import platformdirs

    # The id comes from a plan.json, which may have come from anywhere.
    name = hashlib.sha256(os.fsencode(run_id)).hexdigest()[:32]
    return platformdirs.user_state_path("ptebench") / "build-commands" / name
