"""What every transport offers: run, push and pull, all built on one streaming command."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from shlex import join, quote

from device_agents.errors import DeviceError, TransportError

CHUNK = 1 << 18
OUTPUT_LIMIT = 64 << 20

Progress = Callable[[int], None]  # hears how many bytes have been sent so far
Sink = Callable[[bytes], object]


class Transport(ABC):
    """A broken link raises `TransportError`, and the next call connects again.

    One thread calls at a time, but a `progress` or `sink` callback may itself call `run`.
    """

    name: str

    @abstractmethod
    def stream(self, command: str, stdout: Sink, stderr: Sink, stdin: Iterable[bytes] = ()) -> int:
        """Run a short command line to its end, and return its true exit status."""

    @abstractmethod
    def disconnect(self) -> None:
        """From any thread: drop the connection, so that a call in progress fails."""

    def run(self, script: str, stdout: Sink, stderr: Sink) -> int:
        """Run a POSIX shell script. It travels as input, which has no length limit."""
        # The braces make a script that was cut off a syntax error, so that none of it runs.
        whole = f"{{ eval {quote(script)}; }} </dev/null\n".encode(errors="surrogateescape")
        return self.stream("sh", stdout, stderr, [whole])

    def push(self, source: Path, target: str, progress: Progress) -> None:
        """Write a file into an existing folder. The caller verifies it."""
        output = Capture()
        # A new file, because the writer of a broken attempt may still have the old one open.
        command = join(["sh", "-c", 'rm -f "$0" && exec cat >"$0"', target])
        if self.stream(command, output, output, read_chunks(source, progress)) != 0:
            raise write_failed(source, output.text)

    def pull(self, sources: Sequence[str], sink: Sink) -> None:
        """Deliver the files' bytes, one file after another. The caller verifies them."""
        errors = Capture()
        if self.stream(join(["cat", *sources]), sink, errors) != 0:
            raise TransportError(f"a download failed: {errors.text.strip()[-300:]}")


class Capture:
    """Collects one output stream of a command, up to a limit."""

    def __init__(self) -> None:
        self.data = bytearray()

    def __call__(self, chunk: bytes) -> None:
        self.data += chunk
        if len(self.data) > OUTPUT_LIMIT:
            raise DeviceError(f"A command on the device printed more than {OUTPUT_LIMIT >> 20} MiB")

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


def read_chunks(source: Path, progress: Progress) -> Iterator[bytes]:
    try:
        with source.open("rb") as stream:
            while chunk := stream.read(CHUNK):
                yield chunk
                progress(stream.tell())
    except OSError as error:
        raise DeviceError(f"Cannot read {source}: {error.strerror}") from error


def write_failed(source: Path, cause: str) -> DeviceError:
    return DeviceError(
        f"Cannot write {source.name} on the device: {cause.strip()[-300:]}",
        "Free some space there, for example with `orchestrate clean`.",
    )
