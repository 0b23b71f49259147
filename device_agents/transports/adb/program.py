"""Android through the `adb` program."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from shlex import quote

from device_agents.errors import DeviceError, TransportError
from device_agents.options import adb_endpoint
from device_agents.transports.base import Capture, Progress, Sink, Transport, write_failed
from device_agents.transports.processes import Processes

ENDED = "ptebench-status"
PROGRESS_INTERVAL_S = 4.0  # each look costs the device a process
_RECONNECT_PAUSE_S = 0.2
STATE_REMEDIES = {
    "unauthorized": "Unlock the phone and accept its USB debugging prompt.",
    "no permissions": "Install Android's udev rules and join the plugdev group.",
}
_SDK_FOLDERS = ("~/Android/Sdk", "~/Library/Android/sdk")


def find_adb() -> str | None:
    sdks = [os.environ.get("ANDROID_HOME"), os.environ.get("ANDROID_SDK_ROOT"), *_SDK_FOLDERS]
    tools = [str(Path(sdk).expanduser() / "platform-tools") for sdk in sdks if sdk]
    return shutil.which("adb") or shutil.which("adb", path=os.pathsep.join(tools))


def refusal(serial: str, said: str) -> DeviceError:
    """What it means when adb could not run a command."""
    for state, remedy in STATE_REMEDIES.items():
        if state in said:
            # adb also says "unauthorized" when the phone's consent was lost in a cut or a stall.
            kind = TransportError if state == "unauthorized" else DeviceError
            return kind(f"adb cannot use {serial}: {state}", remedy)
    lines = said.strip().splitlines() or ["the connection was closed"]
    return TransportError(lines[-1][:300], "Check the cable or network, and `orchestrate devices`.")


class AdbProgramTransport(Transport):
    name = "adb"

    def __init__(self, program: str, serial: str, timeout_s: float) -> None:
        self._program = program
        self._serial = serial
        self._timeout_s = timeout_s
        self._ping_s = timeout_s / 4
        self._processes = Processes()
        self._is_tcp = adb_endpoint(serial) is not None
        self._is_new = True
        self._is_suspect = False

    def stream(self, command: str, stdout: Sink, stderr: Sink, stdin: Iterable[bytes] = ()) -> int:
        self._connect()
        errors = Capture()
        # adb's own failures are exit statuses too, so the device confirms that a status is the command's.
        confirmed = f'{command}; s=$?; echo "{ENDED} $s" >&2; exit $s'
        shell = [self._program, "-s", self._serial, "shell", "-T", "-e", "none", confirmed]
        status = self._processes.run(shell, stdout, errors, stdin)
        said, found, _ = bytes(errors.data).rpartition(f"{ENDED} {status}\n".encode())
        if not found:
            raise refusal(self._serial, errors.text)
        stderr(re.sub(rb"\A(\* daemon .*\n)+", b"", said))
        return status

    def push(self, source: Path, target: str, progress: Progress) -> None:
        """`adb push` is faster than a shell's input, but silent: the file's growth shows its progress."""
        if not os.access(source, os.R_OK):
            raise DeviceError(f"Cannot read {source}")
        self._connect()
        arrived, asked = 0, time.monotonic()

        def watch() -> None:
            nonlocal arrived, asked
            if time.monotonic() - asked < min(PROGRESS_INTERVAL_S, self._ping_s):
                return
            size = Capture()
            self.stream(f"stat -c %s {quote(target)}", size, Capture())
            asked = time.monotonic()
            if size.data.strip().isdigit() and int(size.data) != arrived:
                arrived = int(size.data)
                progress(arrived)

        said = Capture()
        command = [self._program, "-s", self._serial, "push", str(source.resolve()), target]
        if self._processes.run(command, said, said, on_silence=watch) == 0:
            progress(source.stat().st_size)
        elif failure := re.search(r": (remote .*)", said.text):
            raise write_failed(source, failure[1])
        else:
            raise refusal(self._serial, said.text)

    def disconnect(self) -> None:
        self._is_suspect = True
        self._processes.kill_all()

    def _connect(self) -> None:
        """The server's connection is shared with others, so it is reset only when it does not answer."""
        is_broken = self._is_suspect and not self._answers()
        if is_broken and self._is_tcp:
            self._adb("disconnect", self._serial)
        elif is_broken:
            self._adb("-s", self._serial, "reconnect")
        if self._is_tcp and (is_broken or self._is_new):
            said = self._connect_anew() if is_broken else self._adb("connect", self._serial)
            if "authenticate" in said:
                self._wait_for_consent()
            elif "connected to" not in said:
                raise refusal(self._serial, said)
        self._is_new = self._is_suspect = False

    def _connect_anew(self) -> str:
        """The server calls a device connected until it has dropped the old link, or has mended it itself."""
        end = time.monotonic() + self._timeout_s
        while "already" in (said := self._adb("connect", self._serial)):
            if time.monotonic() > end or self._answers():
                break
            time.sleep(_RECONNECT_PAUSE_S)
        return said

    def _wait_for_consent(self) -> None:
        """`adb connect` returns as soon as the phone prompts, and connecting again would void the answer."""
        end = time.monotonic() + self._timeout_s

        def give_up_in_time() -> None:
            if time.monotonic() > end:
                raise TransportError("no answer")

        command = [self._program, "-s", self._serial, "wait-for-device"]
        try:
            self._processes.run(command, Capture(), Capture(), on_silence=give_up_in_time)
        except TransportError as error:
            raise refusal(self._serial, "unauthorized") from error

    def _answers(self) -> bool:
        ping = [self._program, "-s", self._serial, "shell", "-n", "echo here"]
        with suppress(subprocess.TimeoutExpired):
            return subprocess.run(ping, capture_output=True, timeout=self._ping_s).stdout.startswith(b"here")
        return False

    def _adb(self, *arguments: str) -> str:
        output = Capture()
        self._processes.run([self._program, *arguments], output, output)
        return output.text
