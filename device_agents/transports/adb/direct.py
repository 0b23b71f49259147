"""Android through adb-shell, over TCP or USB, with no adb program or server."""

import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shlex import quote
from typing import Any

from adb_shell import exceptions
from adb_shell.adb_device import AdbDevice
from adb_shell.auth.keygen import keygen
from adb_shell.auth.sign_cryptography import CryptographySigner

from device_agents.errors import DeviceError, TransportError
from device_agents.options import adb_endpoint
from device_agents.transports.adb import shell_protocol
from device_agents.transports.adb.cables import TcpCable, UsbCable
from device_agents.transports.adb.program import STATE_REMEDIES
from device_agents.transports.base import Progress, Sink, Transport, write_failed

NEVER_S = 1e9  # adb-shell takes 10 s of silence for a fault; deadlines are the link's business
LONGEST_COMMAND = 120_000  # Linux takes no longer argument
_PROTOCOL_FAULTS = (
    exceptions.AdbCommandFailureException,
    exceptions.AdbConnectionError,
    exceptions.AdbTimeoutError,
    exceptions.InvalidChecksumError,
    exceptions.InvalidCommandError,
    exceptions.InvalidResponseError,
    struct.error,
    KeyError,
)
_KEY_LOCK = threading.Lock()


class AdbShellTransport(Transport):
    name = "adb-shell"

    def __init__(self, serial: str, key: Path | None, timeout_s: float) -> None:
        endpoint = adb_endpoint(serial)
        self._serial = serial
        self._key = key
        self._cable = TcpCable(*endpoint, timeout_s) if endpoint else UsbCable(serial)
        self._device = AdbDevice(self._cable, banner="ptebench")
        self._is_connected = False

    def run(self, script: str, stdout: Sink, stderr: Sink) -> int:
        """adb-shell cannot write to a command, so the script is the command line."""
        return self.stream(f"eval {quote(script)} </dev/null", stdout, stderr)

    def stream(self, command: str, stdout: Sink, stderr: Sink, stdin: Iterable[bytes] = ()) -> int:
        encoded = command.encode(errors="surrogateescape")
        if len(encoded) > LONGEST_COMMAND:
            raise DeviceError("The job is too large for adb-shell", "Install the adb program.")
        with self._connected() as device:
            # Its public calls use the first shell protocol, which merges the streams and drops the status.
            service = shell_protocol.SERVICE.encode()
            chunks = device._streaming_service(service, encoded, read_timeout_s=NEVER_S, decode=False)
            status = shell_protocol.read_packets(chunks, stdout, stderr)
            list(chunks)  # reads on to the stream's close
            return status

    def push(self, source: Path, target: str, progress: Progress) -> None:
        sent = 0
        failures: list[BaseException] = []

        def on_chunk(_target: str, count: int, _total: int) -> None:
            nonlocal sent
            sent += count
            try:
                progress(sent)
            except BaseException as failure:  # adb-shell would swallow it, and go on sending
                failures.append(failure)
                self.disconnect()

        try:
            with self._connected() as device:
                device.push(str(source), target, progress_callback=on_chunk, read_timeout_s=NEVER_S)
        except exceptions.PushFailedError as error:
            self.disconnect()
            raise write_failed(source, bytes(error.args[0]).decode(errors="replace")) from error
        except OSError as error:
            raise DeviceError(f"Cannot read {source}: {error.strerror}") from error
        finally:
            if failures:
                raise failures[0]

    def disconnect(self) -> None:
        self._is_connected = False
        self._cable.close()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            if not self._is_connected:
                self._connect()
            yield self._device
        except _PROTOCOL_FAULTS as error:
            raise TransportError(f"adb-shell: {error}") from error

    def _connect(self) -> None:
        prompts: list[object] = []
        try:
            self._device.connect(
                rsa_keys=[_Signer(self._key)],
                auth_timeout_s=NEVER_S,
                read_timeout_s=NEVER_S,
                auth_callback=prompts.append,
            )
        except exceptions.InvalidCommandError as error:
            if "STLS" not in str(error):
                raise
            raise DeviceError(
                f"{self._serial} uses wireless debugging with TLS, which adb-shell lacks",
                "Install the adb program and pair it, or run `adb tcpip 5555` once.",
            ) from error
        except TransportError as error:
            if not prompts:
                raise
            # An unanswered prompt looks just like a link that broke or stalled after it.
            raise TransportError(f"{self._serial} is unauthorized", STATE_REMEDIES["unauthorized"]) from error
        self._is_connected = True


class _Signer:
    """adb's own key, read or made only when a device asks for one. adb-shell fixes the methods' names."""

    def __init__(self, chosen: Path | None) -> None:
        self._chosen = chosen

    def Sign(self, token: bytes) -> Any:
        return self._load().Sign(token)

    def GetPublicKey(self) -> Any:
        return self._load().GetPublicKey()

    def _load(self) -> Any:
        path = self._chosen or Path("~/.android/adbkey").expanduser()
        try:
            with _KEY_LOCK:
                if self._chosen is None and not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.touch(mode=0o600)
                    keygen(str(path))
                return CryptographySigner(str(path))
        except (OSError, ValueError, TypeError) as error:
            raise DeviceError(
                f"Cannot use the adb key {path}: {error}",
                "Set `adb_key` to a key that has its .pub beside it.",
            ) from error
