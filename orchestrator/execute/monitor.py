"""What one device is doing, as its worker reports it and the display shows it."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from device_agents.contract import Monitor
from device_agents.errors import Cancelled
from orchestrator.execute.gate import HostGate


class DeviceMonitor(Monitor):
    def __init__(
        self, name: str, steps: int, gate: HostGate, stop: threading.Event, announce: Callable[[str], None]
    ) -> None:
        self.name = name
        self.steps = steps  # one for each pass of each case
        self.steps_done = 0
        self.text = "starting"
        self.transferred: tuple[int, int] | None = None
        self._gate = gate
        self._stop = stop
        self._announce = announce
        self._announced: set[str] = set()
        self._first_launch: float | None = None
        self._seconds_per_step: float | None = None
        self._last_step = 0.0

    def phase(self, text: str) -> None:
        self._show(text, news=text)

    def launch(self, label: str, pass_name: str, index: int) -> None:
        if self._first_launch is None:
            self._first_launch = time.monotonic()
        self._show(f"{label}: {pass_name}, launch {index + 1}", news=f"{label}: {pass_name}")

    def transfer(self, done_bytes: int, total_bytes: int) -> None:
        self.transferred = (done_bytes, total_bytes) if done_bytes < total_bytes else None

    def step_done(self) -> None:
        self.steps_done += 1
        self._last_step = time.monotonic()
        if self._first_launch is not None:
            self._seconds_per_step = (self._last_step - self._first_launch) / self.steps_done

    def seconds_left(self) -> float | None:
        if self._seconds_per_step is None:
            return None
        expected = self._seconds_per_step * (self.steps - self.steps_done)
        return max(0.0, expected - (time.monotonic() - self._last_step))

    def host_work(self) -> AbstractContextManager[object]:
        return self._gate.enter(exclusive=False)

    def measuring(self, on_host: bool) -> AbstractContextManager[object]:
        return self._gate.enter(exclusive=True) if on_host else nullcontext()

    @property
    def cancelled(self) -> bool:
        return self._stop.is_set()

    def check_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        """Waits, but raises `Cancelled` as soon as the run is interrupted."""
        self._stop.wait(seconds)
        self.check_cancelled()

    def _show(self, text: str, news: str) -> None:
        self.text = text
        self.transferred = None
        if news not in self._announced:
            self._announced.add(news)
            self._announce(f"[{self.name}] {news}")
