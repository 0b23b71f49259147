"""adbd's second shell protocol, which keeps the output streams apart and gives the exit status."""

import struct
from collections.abc import Iterable

from device_agents.errors import TransportError
from device_agents.transports.base import Sink

SERVICE = "shell,v2,raw"
STDIN, STDOUT, STDERR, EXIT, CLOSE_STDIN = range(5)
_HEADER = struct.Struct("<BI")
_LARGEST_PACKET = 1 << 24


def packet(kind: int, data: bytes = b"") -> bytes:
    return _HEADER.pack(kind, len(data)) + data


def read_packets(chunks: Iterable[bytes], stdout: Sink, stderr: Sink) -> int:
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        while len(buffer) >= _HEADER.size:
            kind, size = _HEADER.unpack_from(buffer)
            if size > _LARGEST_PACKET:
                raise TransportError(
                    "the device's shell sent no valid packet", "It needs Android 8 or later."
                )
            if len(buffer) < _HEADER.size + size:
                break
            data = bytes(buffer[_HEADER.size : _HEADER.size + size])
            del buffer[: _HEADER.size + size]
            if kind == EXIT and data:
                return data[0]
            (stdout if kind == STDOUT else stderr)(data)
    raise TransportError("the device's shell ended without an exit status")
