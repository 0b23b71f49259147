"""Android through an adb server that is already running: it holds its USB devices against all others."""

import os
import re
from collections.abc import Iterable
from contextlib import closing

from device_agents.errors import TransportError
from device_agents.transports.adb import shell_protocol
from device_agents.transports.adb.program import refusal
from device_agents.transports.base import CHUNK, Sink, Transport
from device_agents.transports.wire import Wire

ANSWER_S = 5.0


def server_address() -> tuple[str, int]:
    if given := re.fullmatch(r"tcp:(?:(.+):)?(\d{1,5})", os.environ.get("ADB_SERVER_SOCKET", "")):
        return given[1] or "127.0.0.1", int(given[2])
    port = os.environ.get("ANDROID_ADB_SERVER_PORT", "")
    return os.environ.get("ANDROID_ADB_SERVER_ADDRESS") or "127.0.0.1", int(
        port
    ) if port.isdecimal() else 5037


def server_listing() -> str | None:
    """What `adb devices -l` would print, or None if no server is running."""
    try:
        with closing(Wire(*server_address(), ANSWER_S)) as wire:
            wire.socket.settimeout(ANSWER_S)
            return None if _request(wire, "host:devices-l") else _read_text(wire)
    except (TransportError, OverflowError):
        return None


class AdbServerTransport(Transport):
    name = "adb-server"

    def __init__(self, serial: str) -> None:
        self._serial = serial
        self._wires: set[Wire] = set()

    def stream(self, command: str, stdout: Sink, stderr: Sink, stdin: Iterable[bytes] = ()) -> int:
        wire = Wire(*server_address(), ANSWER_S)
        self._wires.add(wire)
        try:
            for service in (f"host:transport:{self._serial}", f"{shell_protocol.SERVICE}:{command}"):
                if failure := _request(wire, service):
                    raise refusal(self._serial, failure)
            for chunk in stdin:
                wire.send(shell_protocol.packet(shell_protocol.STDIN, chunk))
            if stdin != ():
                wire.send(shell_protocol.packet(shell_protocol.CLOSE_STDIN))
            return shell_protocol.read_packets(iter(lambda: wire.receive(CHUNK), b""), stdout, stderr)
        finally:
            self._wires.discard(wire)
            wire.close()

    def disconnect(self) -> None:
        for wire in list(self._wires):
            wire.close()


def _request(wire: Wire, service: str) -> str | None:
    """The server's reason, if it refuses."""
    encoded = service.encode(errors="surrogateescape")
    wire.send(b"%04x%s" % (len(encoded), encoded))
    return None if wire.receive_exactly(4) == b"OKAY" else _read_text(wire) or "refused"


def _read_text(wire: Wire) -> str:
    length = wire.receive_exactly(4)
    if not re.fullmatch(rb"[0-9a-fA-F]{4}", length):
        raise TransportError("the adb server's answer makes no sense")
    return wire.receive_exactly(int(length, 16)).decode(errors="replace")
