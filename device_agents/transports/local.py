"""This machine's own shell."""

from collections.abc import Iterable

from device_agents.transports.base import Sink, Transport
from device_agents.transports.processes import Processes


class LocalTransport(Transport):
    name = "local"

    def __init__(self) -> None:
        self._processes = Processes()

    def stream(self, command: str, stdout: Sink, stderr: Sink, stdin: Iterable[bytes] = ()) -> int:
        arguments = [] if command == "sh" else ["-c", command]
        return self._processes.run(["/bin/sh", *arguments], stdout, stderr, stdin)

    def disconnect(self) -> None:
        self._processes.kill_all()
