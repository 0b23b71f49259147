"""Host programs whose streams are pumped without deadlock, and which another thread can stop."""

import os
import selectors
import signal
import subprocess
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from device_agents.errors import DeviceError, TransportError
from device_agents.transports.base import CHUNK, Sink


class Processes:
    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()

    def run(
        self,
        command: Sequence[str],
        stdout: Sink,
        stderr: Sink,
        stdin: Iterable[bytes] = (),
        on_silence: Callable[[], None] = lambda: None,
    ) -> int:
        """`on_silence` is called after each second without output."""
        pipe = subprocess.PIPE
        try:
            # A session of its own keeps the terminal's Ctrl-C from it: stopping is the agent's job.
            process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
            )
        except OSError as error:
            raise DeviceError(f"Cannot start {command[0]}: {error.strerror}") from error
        self._running.add(process)
        with process:
            try:
                _pump(process, stdout, stderr, stdin, on_silence)
                status = process.wait()
            except BaseException:
                _kill(process)
                raise
            finally:
                self._running.discard(process)
        if status < 0:
            raise TransportError(f"{command[0]} was stopped by signal {-status}")
        return status

    def kill_all(self) -> None:
        for process in list(self._running):
            _kill(process)


def _kill(process: "subprocess.Popen[bytes]") -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _pump(
    process: "subprocess.Popen[bytes]",
    stdout: Sink,
    stderr: Sink,
    stdin: Iterable[bytes],
    on_silence: Callable[[], None],
) -> None:
    assert process.stdin and process.stdout and process.stderr
    chunks, unsent = iter(stdin), memoryview(b"")
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.PollSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        while selector.get_map():
            ready = selector.select(timeout=1)
            if not ready and process.poll() is not None:
                return  # something that it left in the background still holds the pipes
            if not ready:
                on_silence()
            for key, _ in ready:
                if key.fileobj is not process.stdin:
                    if data := os.read(key.fd, CHUNK):
                        key.data(data)
                    else:
                        selector.unregister(key.fileobj)
                    continue
                unsent = unsent or memoryview(next(chunks, b""))
                with suppress(BrokenPipeError):
                    if unsent:
                        unsent = unsent[os.write(key.fd, unsent) :]
                        continue
                selector.unregister(process.stdin)
                process.stdin.close()
