"""What every transport offers."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from device_agents.contract import Completed
from device_agents.errors import DeviceError

CHUNK = 1 << 18
OUTPUT_LIMIT = 64 << 20

Progress = Callable[[int], None]  # hears how many bytes have been sent so far
Sink = Callable[[bytes], object]


class Transport(Protocol):
    """A broken link raises `TransportError`, and the next call connects again.

    One thread calls at a time, but a `progress` or `sink` callback may itself call `run`.
    """

    name: str

    def run(self, script: str) -> Completed:
        """Run a POSIX shell script to its end, with no input."""

    def push(self, source: Path, target: str, progress: Progress) -> None:
        """Write a file into an existing folder. The caller verifies it."""

    def pull(self, sources: Sequence[str], sink: Sink) -> None:
        """Deliver the files' bytes, one file after another. The caller verifies them."""

    def disconnect(self) -> None:
        """From any thread: drop the connection, so that a call in progress fails."""


class Capture:
    """Collects one output stream of a command, up to a limit."""

    def __init__(self) -> None:
        self._data = bytearray()

    def __call__(self, chunk: bytes) -> None:
        self._data += chunk
        if len(self._data) > OUTPUT_LIMIT:
            raise DeviceError(f"A command on the device printed more than {OUTPUT_LIMIT >> 20} MiB")

    @property
    def text(self) -> str:
        return self._data.decode(errors="replace")


def read_chunks(source: Path, progress: Progress) -> Iterator[bytes]:
    try:
        with source.open("rb") as stream:
            while chunk := stream.read(CHUNK):
                yield chunk
                progress(stream.tell())
    except OSError as error:
        raise DeviceError(f"Cannot read {source}: {error.strerror}") from error


def as_shell_input(script: str) -> bytes:
    """A script for `sh`'s standard input, which has no length limit. If it is cut off, none of it runs."""
    return f"{{ eval {shlex.quote(script)}; }} </dev/null\n".encode(errors="surrogateescape")
