"""Runs the host's iOS tools, each with a deadline, so that another thread can cancel them."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from device_agents.contract import Completed
from device_agents.environment import for_apple_tools
from device_agents.errors import Cancelled, DeviceError, TransportError
from device_agents.ios.failures import REMEDIES, UNAVAILABLE

SLOWEST_BYTES_PER_S = 1e6
SLOW_STEP_S = 180.0  # an installation, a mount or a boot
CANCEL_CHECK_S = 0.1
INSTALL_REMEDY = "Install Xcode on a Mac, or pymobiledevice3 elsewhere (`pipx install pymobiledevice3`)."


class Commands:
    def __init__(self, device: str, timeout_s: float) -> None:
        self.device = device  # its name, for messages
        self.timeout_s = timeout_s
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    @contextmanager
    def cleaning_up(self) -> Iterator[None]:
        """Lets commands run after a cancellation."""
        cancelled, self._cancelled = self._cancelled, threading.Event()
        try:
            yield
        finally:
            if not self._cancelled.is_set():
                self._cancelled = cancelled

    def sleep(self, seconds: float) -> None:
        if self._cancelled.wait(seconds):
            raise Cancelled

    def run(self, command: Sequence[str | Path], size: int = 0, extra_s: float = 0.0) -> Completed:
        """For a call that moves `size` bytes, and whose silence means a broken link."""
        timeout_s = self.timeout_s + extra_s + size / SLOWEST_BYTES_PER_S
        try:
            return self.run_for(command, timeout_s)
        except TimeoutError:
            call = " ".join(map(str, command[:3]))
            message = f"`{call}` got no answer from {self.device} in {timeout_s:.0f} s"
            raise TransportError(message, REMEDIES[UNAVAILABLE]) from None

    def run_for(self, command: Sequence[str | Path], timeout_s: float) -> Completed:
        self.sleep(0)
        deadline = time.monotonic() + timeout_s
        try:
            process = subprocess.Popen(
                command,
                env=for_apple_tools(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            raise DeviceError(f"Cannot start {command[0]}: {error.strerror}", INSTALL_REMEDY) from error
        with process:
            try:
                while time.monotonic() < deadline:
                    with suppress(subprocess.TimeoutExpired):
                        stdout, stderr = process.communicate(timeout=CANCEL_CHECK_S)
                        return Completed(process.returncode, stdout, stderr)
                    self.sleep(0)
                raise TimeoutError
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
