"""What the user of an offline host brings in place of ptebench's own downloads."""

from collections.abc import Sequence
from pathlib import Path

from device_agents.files import cache_dir, write_atomically


def brought_folder() -> Path:
    return cache_dir() / "offline"


def how_to_bring(what: str, commands: Sequence[str]) -> str:
    """A remedy. The commands go into a script, since a message would wrap their long addresses."""
    script = brought_folder() / "download.sh"
    write_atomically(script, "\n".join(["#!/bin/sh", "set -e", *commands, ""]))
    return (
        f"For an offline host, run {script} on a connected one to download {what}, and put the files beside "
        "that script here; or pass --runner a bundle that `orchestrate runner build` wrote there."
    )
