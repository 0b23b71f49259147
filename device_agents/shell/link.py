"""A transport with deadlines, retries and cancellation."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from device_agents.contract import Completed, DeviceSpec, Monitor
from device_agents.errors import Cancelled, TransportError
from device_agents.options import option
from device_agents.transports.base import Capture, Transport

T = TypeVar("T")
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 5.0
LEAST_ATTEMPTS = 3
WATCH_INTERVAL_S = 0.2
TICK = "ptebench-tick"


class Unreachable(TransportError):
    """The retries are used up."""


class Link:
    def __init__(self, transport: Transport, spec: DeviceSpec, monitor: Monitor) -> None:
        self.transport = transport
        self.timeout_s = float(option(spec, "link_timeout"))
        self.cancelled = threading.Event()
        self.in_use = threading.RLock()
        self._name = spec.name
        self._monitor = monitor
        self._retry_for_s = float(option(spec, "retry_for"))
        self._cancellable = True
        self._answered = False

    def run(self, script: str, timeout_s: float) -> Completed:
        return self.retry(lambda: self.run_once(script, timeout_s))

    def run_once(self, script: str, timeout_s: float) -> Completed:
        """A script that prints `TICK` is still at work, and starts its time anew."""
        stdout, stderr = Capture(), Capture()
        with self.deadline(timeout_s) as restart:

            def listen(chunk: bytes) -> None:
                stdout(chunk)
                if TICK.encode() in chunk:
                    restart()

            status = self.transport.run(script, listen, stderr)
        self._answered = True
        return Completed(
            status, stdout.data.replace(f"{TICK}\n".encode(), b"").decode(errors="replace"), stderr.text
        )

    def retry(self, attempt: Callable[[], T]) -> T:
        """Repeats `attempt` after transport faults, with growing pauses."""
        attempts, pause_s, first_failure = 0, FIRST_PAUSE_S, None
        while True:
            try:
                return attempt()
            except Unreachable:
                raise
            except TransportError as error:
                attempts += 1
                first_failure = first_failure or time.monotonic()
                if self._is_hopeless(attempts, time.monotonic() - first_failure):
                    self._answered = False
                    raise Unreachable(
                        f"Cannot reach {self._name} after {attempts} attempts: {error.message}",
                        error.remedy or "Check that it is on and connected.",
                    ) from error
                self._monitor.phase(f"reconnecting: {error.message}")
            if self._cancellable:
                self.cancelled.wait(pause_s)
            else:
                time.sleep(pause_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)

    @contextmanager
    def deadline(self, timeout_s: float) -> Iterator[Callable[[], None]]:
        """Drops the connection if the block takes too long. Calling the value starts the time anew."""
        finished, expired = threading.Event(), threading.Event()
        started = 0.0

        def restart() -> None:
            nonlocal started
            started = time.monotonic()

        def watch() -> None:
            while not finished.wait(WATCH_INTERVAL_S):
                if time.monotonic() - started > timeout_s:
                    expired.set()
                if expired.is_set() or self._is_cancelled():
                    self.transport.disconnect()

        with self.in_use:
            self.check_cancelled()
            restart()
            watchdog = threading.Thread(target=watch, name=f"deadline of {self._name}", daemon=True)
            watchdog.start()
            try:
                yield restart
            except TransportError as error:
                self.transport.disconnect()
                self.check_cancelled()
                if expired.is_set():
                    silence = f"no answer within {round(timeout_s, 1):g} s"
                    raise TransportError(silence, error.remedy) from error
                raise
            finally:
                finished.set()
                watchdog.join()

    @contextmanager
    def cleaning_up(self) -> Iterator[None]:
        """Lets calls through after a cancellation, with few retries."""
        with self.in_use:
            before, self._cancellable = self._cancellable, False
            try:
                yield
            finally:
                self._cancellable = before

    def check_cancelled(self) -> None:
        if self._is_cancelled():
            raise Cancelled

    def _is_hopeless(self, attempts: int, seconds: float) -> bool:
        """A device that has not answered lately gets little patience, and so does cleaning up."""
        if not self._cancellable and (not self._answered or seconds >= self.timeout_s):
            return True
        is_patient = self._answered and self._cancellable
        return attempts >= LEAST_ATTEMPTS and (not is_patient or seconds >= self._retry_for_s)

    def _is_cancelled(self) -> bool:
        return self._cancellable and self.cancelled.is_set()
