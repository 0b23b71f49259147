"""A stand-in for the key check of a retail phone, in front of the lab's adbd, which asks for none."""

import os
import socket
import struct
import threading
from contextlib import suppress

from tests.support.fault_proxy import FaultProxy

HEADER = struct.Struct("<4s5I")
TOKEN, PUBLIC_KEY = 1, 3


class AdbGate(FaultProxy):
    """It knows no key, and so prompts at every connection. The `owner` "accepts", or is "away"."""

    def __init__(self, target_port, owner):
        self._owner = owner
        super().__init__(target_port)

    def _join(self, client):
        threading.Thread(target=self._admit, args=(client,), daemon=True).start()

    def _admit(self, client):
        with self._lock:
            self._sockets.append(client)
        with suppress(OSError, struct.error):
            _, greeting = _read_packet(client)
            while not self._is_satisfied(client):
                pass
            super()._join(client, greeting)

    def _is_satisfied(self, client):
        token = os.urandom(20)
        magic = int.from_bytes(b"AUTH", "little") ^ 0xFFFFFFFF
        client.sendall(HEADER.pack(b"AUTH", TOKEN, 0, len(token), sum(token), magic) + token)
        kind, _ = _read_packet(client)
        while kind == PUBLIC_KEY and self._owner == "away":
            _read_packet(client)
        return kind == PUBLIC_KEY


def _read_packet(client):
    header = client.recv(HEADER.size, socket.MSG_WAITALL)
    _, kind, _, size, _, _ = HEADER.unpack(header)
    return kind, header + (client.recv(size, socket.MSG_WAITALL) if size else b"")
