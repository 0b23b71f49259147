"""What the user of an offline host brings in place of ptebench's own downloads."""

import os
from collections.abc import Sequence
from pathlib import Path

from device_agents.host.files import cache_dir
from device_agents.ownership.outputs import is_output, write_output


def brought_folder() -> Path:
    return cache_dir() / "offline"


def how_to_bring(what: str, commands: Sequence[str]) -> str:
    """A remedy. The commands go into a script, since a message would wrap their long addresses."""
    script = brought_folder() / "download.sh"
    if os.path.lexists(script) and not is_output(script, "script"):
        script = script.with_name("ptebench-download.sh")
    write_output(script, "script", "\n".join(["#!/bin/sh", "set -e", *commands, ""]))
    return (
        f"For an offline host, run {script} on a connected one to download {what}, and put the files beside "
        "that script here; or pass --runner a bundle that `orchestrate runner build` wrote there."
    )
