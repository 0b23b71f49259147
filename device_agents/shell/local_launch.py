"""A launch on this machine. It runs the same script, but needs none of the helpers that outlive a link."""

import os
import re
import selectors
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from device_agents import ownership
from device_agents.errors import DeviceError
from device_agents.shell.launch import Launch
from device_agents.shell.transfer import Staged

CANCEL_CHECK_S = 0.2


class LocalLaunch(Launch):
    def _carry_out(self, staged: Sequence[Staged]) -> tuple[str, bool]:
        folder = Path(self._folder)
        try:
            self._prepare(folder, staged)
            # `group` is how the lease's keeper finds the launch, should this process be killed.
            command = ["/bin/sh", "-c", "echo $$ >group; . ./launch.sh"]
            process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            self._lease.run(":")  # raises LeaseLost if that is why the folder is gone
            raise DeviceError(
                f"Cannot start a launch here: {error}", "Check the disk and `workdir`."
            ) from error
        with process:
            try:
                timed_out = not self._await(process, folder)
            finally:
                # The leader is not reaped yet, so the group's id is still its own.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
        if not all((folder / f"complete.{index}").exists() for index in self._indices):
            self._lease.run(":")  # the keeper may have ended it, and then it is no result
        (folder / "done").touch()
        records = (
            path for path in folder.iterdir() if re.fullmatch(r"(status|pid|complete)\.\d+", path.name)
        )
        return "".join(f"{path.name} {path.read_text().strip()}\n" for path in records), timed_out

    def _prepare(self, folder: Path, staged: Sequence[Staged]) -> None:
        for earlier in folder.parent.glob("launch.*"):
            ownership.remove(earlier, inside=folder.parent)
        folder.mkdir()
        for name in ("shared", *self._indices):
            (folder / name).mkdir()
        for name, text in self._files(staged).items():
            (folder / name).write_bytes(os.fsencode(text))

    def _await(self, process: "subprocess.Popen[bytes]", folder: Path) -> bool:
        """Whether it ended in time. Its output closes when it does."""
        deadline, afterwards_s = time.monotonic() + self._allowed_s, self._afterwards_s
        assert process.stdout
        output = selectors.PollSelector()
        output.register(process.stdout, selectors.EVENT_READ)
        while not output.select(CANCEL_CHECK_S):
            self._lease.link.check_cancelled()
            if time.monotonic() >= deadline:
                exited = all((folder / f"status.{index}").exists() for index in self._indices)
                if not (exited and afterwards_s):
                    return False
                deadline, afterwards_s = deadline + afterwards_s, 0
        return True
