"""Finds compilers and Xcode's programs. A Mac has stubs under their names before any is installed."""

import os
import shutil
import subprocess
import sys

_STUBS = "/usr/bin"


def find_tool(name: str, *trial: str) -> str | None:
    """Its path. On a Mac, it must also succeed with the arguments `trial`."""
    program = shutil.which(name)
    if program is None or sys.platform != "darwin":
        return program
    # A stub with nothing behind it would open a dialog.
    chooser = os.path.dirname(program) == _STUBS and shutil.which("xcode-select")
    if chooser and not _succeeds(chooser, "--print-path"):
        return None
    return program if _succeeds(program, *trial) else None


def _succeeds(*command: str) -> bool:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
    except OSError:
        return False
