"""Child processes that end with this one, even after `kill -9`, on Linux and macOS alike.

A small shell waits on a pipe that only this process can write to. The system closes it however we end.
"""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


@contextmanager
def afterwards(script: str, *arguments: str) -> Iterator[int]:
    """Runs a shell script when the block or this process ends. Gives the id of the script's process group."""
    with subprocess.Popen(
        ["/bin/sh", "-c", f"trap '' HUP; read -r _; {script}", "ptebench-lifeline", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as watcher:
        yield watcher.pid


@contextmanager
def tied(command: str | Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Starts a program as `Popen` does. It and its children die when the block or this process ends."""
    process = None
    try:
        with afterwards("kill -9 0") as group:
            process = subprocess.Popen(command, process_group=group, **options)
            yield process
    finally:
        if process:
            process.kill()  # it may have left the group
            process.wait()
