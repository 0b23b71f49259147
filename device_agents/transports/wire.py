"""A TCP connection whose faults are `TransportError`s, and which another thread can break."""

import socket
from contextlib import suppress

from device_agents.errors import TransportError


class Wire:
    def __init__(self, host: str, port: int, timeout_s: float) -> None:
        try:
            self.socket = socket.create_connection((host, port), timeout_s)
            self.socket.settimeout(None)
            # Small writes would otherwise wait 40 ms for an acknowledgement, in every command.
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except (OSError, UnicodeError) as error:
            raise TransportError(f"{host}:{port}: {getattr(error, 'strerror', None) or error}") from error

    def send(self, data: bytes) -> None:
        try:
            self.socket.sendall(data)
        except OSError as error:
            raise TransportError(f"the connection broke: {error.strerror}") from error

    def receive(self, most: int) -> bytes:
        try:
            data = self.socket.recv(most)
        except OSError as error:
            raise TransportError(f"the connection broke: {error.strerror}") from error
        if not data:
            raise TransportError("the connection was closed")
        return data

    def receive_exactly(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            data += self.receive(count - len(data))
        return data

    def close(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # closing alone would not wake a blocked reader
        self.socket.close()
