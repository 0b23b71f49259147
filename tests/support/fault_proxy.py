"""A loopback TCP proxy that cuts or stalls connections at a chosen byte."""

import socket
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path


class FaultProxy:
    def __init__(self, target_port):
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._lock = threading.Lock()
        self._sockets = []
        self._armed = None
        self.port = self._listener.getsockname()[1]
        self.refusing = False
        self.bytes = {"up": 0, "down": 0}  # to the server, and from it
        self.faults = 0
        self.steps = []  # where each piece of traffic began: its direction, and the bytes before it
        threading.Thread(target=self._accept, daemon=True).start()

    def arm(self, kind, direction, after_bytes):
        """Once `after_bytes` more have passed `direction`, that connection is "cut", or "stall"s for good."""
        with self._lock:
            self._armed = (kind, direction, self.bytes[direction] + after_bytes)

    def disarm(self):
        with self._lock:
            self._armed = None

    def cut_all(self):
        with self._lock:
            sockets, self._sockets = self._sockets, []
        _close(*sockets)

    def close(self):
        _close(self._listener)
        self.cut_all()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._join(self._listener.accept()[0])

    def _join(self, client, already_read=b""):
        if self.refusing:
            return _close(client)
        try:
            server = socket.create_connection(("127.0.0.1", self._target_port))
            server.sendall(already_read)
        except OSError:
            return _close(client)
        with self._lock:
            self._sockets += [client, server]
        stalled = threading.Event()
        for source, sink, direction in ((client, server, "up"), (server, client, "down")):
            threading.Thread(target=self._pump, args=(source, sink, direction, stalled), daemon=True).start()
        return None

    def _pump(self, source, sink, direction, stalled):
        with suppress(OSError):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and not stalled.is_set():
                passed, fault = self._count(direction, len(data))
                if fault == "stall":
                    stalled.set()
                sink.sendall(data[:passed])
                if fault:
                    break
        if not stalled.is_set():  # after a stall, neither end even hears that the other has gone
            _close(source, sink)

    def _count(self, direction, size):
        with self._lock:
            self.steps.append((direction, self.bytes[direction]))
            kind, armed_direction, at = self._armed or (None, None, 0)
            if armed_direction != direction or self.bytes[direction] + size <= at:
                self.bytes[direction] += size
                return size, None
            passed, self.bytes[direction] = at - self.bytes[direction], at
            self._armed = None
            self.faults += 1
            return passed, kind


@contextmanager
def through_proxy(spec, folder):
    """Yields a spec that leads to the same ssh or adb device through a new proxy, and that proxy."""
    address, _, port = spec.url.rpartition(":")
    with closing(FaultProxy(int(port))) as proxy:
        options = dict(spec.options)
        if "known_hosts" in options:
            key = Path(options["known_hosts"]).read_text().split(maxsplit=1)[1]
            options["known_hosts"] = str(folder / "proxy_known_hosts")
            Path(options["known_hosts"]).write_text(f"[127.0.0.1]:{proxy.port} {key}")
        try:
            yield replace(spec, url=f"{address}:{proxy.port}", options=options), proxy
        finally:
            if options.get("adb") == "program":
                subprocess.run(["adb", "disconnect", f"127.0.0.1:{proxy.port}"], capture_output=True)


def _close(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
