"""One reading of a device's state: a single shell command, or plain file reads on the host."""

import glob
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from device_agents.contract import DeviceInfo, Json, Shell
from device_agents.state import android, linux

_SECTION = "ptebench-section"


class StateReader:
    """`root` is where the device's `/sys` and `/proc` lie."""

    def __init__(self, shell: Shell | None, info: DeviceInfo, root: str = "") -> None:
        self._shell = shell
        self._info = info
        self._root = root
        self._constants: dict[str, str] | None = None

    def read(self) -> Json:
        """Holds `time`, and whichever keys the device would tell; docs/method.md lists them."""
        if self._shell is None or self._info.platform not in ("linux", "android"):
            return {"time": time.time()}
        patterns = linux.CHANGING_FILES + (linux.CONSTANT_FILES if self._constants is None else ())
        is_android = self._info.platform == "android"
        if self._info.transport == "local":
            lines = self._read_here(patterns)
            answers = [self._shell.run(linux.PI_COMMAND).stdout] if shutil.which(linux.PI_PROGRAM) else []
        else:
            commands = android.COMMANDS if is_android else (linux.PI_COMMAND,)
            lines, answers = self._read_through(self._shell, patterns, commands)
        if self._constants is None:
            self._constants = {path: line for path, line in lines.items() if linux.is_constant(path)}
        state = linux.parse({**self._constants, **lines}, "" if is_android else "".join(answers))
        if len(answers) == len(android.COMMANDS):
            state |= android.parse(*answers)
        return {"time": time.time(), **state}

    def _read_here(self, patterns: tuple[str, ...]) -> dict[str, str]:
        lines = {}
        for pattern in patterns:
            for path in glob.glob(self._root + pattern):
                with suppress(OSError), Path(path).open(errors="replace") as stream:
                    lines[path.removeprefix(self._root)] = stream.readline().strip()
        return lines

    def _read_through(
        self, shell: Shell, patterns: tuple[str, ...], commands: tuple[str, ...]
    ) -> tuple[dict[str, str], list[str]]:
        """The files' first lines, and what each command printed."""
        script = f"; echo {_SECTION}; ".join([_listing(patterns, self._root), *commands])
        files, *answers = shell.run(f"{{ {script}; }} 2>/dev/null").stdout.split(_SECTION)
        return _listed(files, self._root), answers


def first_lines(shell: Shell | None, patterns: Sequence[str]) -> dict[str, str]:
    """Of the files that match and can be read, by path."""
    return _listed(shell.run(f"{_listing(patterns)} 2>/dev/null").stdout) if shell else {}


def _listing(patterns: Sequence[str], root: str = "") -> str:
    return "grep -m 1 -H . " + " ".join(root + pattern for pattern in patterns)


def _listed(output: str, root: str = "") -> dict[str, str]:
    # Folder names can hold colons, so the path ends at the first colon after its last slash.
    found = re.findall(rf"^{re.escape(root)}(/\S*/[\w-]+):(.*)$", output, re.MULTILINE)
    return {path: line.strip() for path, line in found}
