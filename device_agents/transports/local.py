"""This machine's own shell."""

from collections.abc import Sequence
from pathlib import Path

from device_agents.contract import Completed
from device_agents.transports.base import Capture, Progress, Sink, as_shell_input, read_chunks
from device_agents.transports.processes import Processes


class LocalTransport:
    name = "local"

    def __init__(self) -> None:
        self._processes = Processes()

    def run(self, script: str) -> Completed:
        stdout, stderr = Capture(), Capture()
        status = self._processes.run(["/bin/sh"], stdout, stderr, [as_shell_input(script)])
        return Completed(status, stdout.text, stderr.text)

    def push(self, source: Path, target: str, progress: Progress) -> None:
        with open(target, "wb") as stream:
            stream.writelines(read_chunks(source, progress))

    def pull(self, sources: Sequence[str], sink: Sink) -> None:
        for source in sources:
            for chunk in read_chunks(Path(source), lambda _: None):
                sink(chunk)

    def disconnect(self) -> None:
        self._processes.kill_all()
