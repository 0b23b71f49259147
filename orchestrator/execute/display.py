"""Progress on standard error: a live table on a terminal, and plain lines elsewhere."""

import os
import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from device_agents.host.redaction import without_secrets
from orchestrator.catalogue.text import printable
from orchestrator.execute.monitor import DeviceMonitor

if TYPE_CHECKING:
    from rich.live import Live


class Display:
    """Shows nothing."""

    redraws = False

    def announce(self, line: str) -> None:
        """A device's progress, which a live table shows in its own way."""

    def say(self, line: str) -> None:
        """News of the whole run, while no table is shown."""

    def redraw(self, monitors: Sequence[DeviceMonitor]) -> None: ...

    def open(self) -> None:
        """After `close`, for one more stretch of measuring."""

    def close(self) -> None: ...


class PlainDisplay(Display):
    def announce(self, line: str) -> None:
        self.say(line)

    def say(self, line: str) -> None:
        sys.stderr.write(printable(without_secrets(line), lines=True) + "\n")


class LiveDisplay(PlainDisplay):
    redraws = True

    def __init__(self) -> None:
        self._live: Live | None = None
        self._closed = False
        self._lock = threading.Lock()

    def announce(self, line: str) -> None:
        if self._closed:  # such as a farm run that could not be stopped
            self.say(line)

    def redraw(self, monitors: Sequence[DeviceMonitor]) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 1), expand=True)
        table.add_column(no_wrap=True, max_width=24, style="bold")
        table.add_column(width=12)
        table.add_column(ratio=1)
        table.add_column(no_wrap=True, justify="right")
        for monitor in monitors:
            done, total = monitor.transferred or (monitor.steps_done, monitor.steps)
            bar = ProgressBar(total, done, width=12)
            table.add_row(Text(printable(monitor.name)), bar, Text(printable(monitor.text)), _left(monitor))
        with self._lock:
            if self._closed:
                return
            if self._live is None:
                self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
                self._live.start()
            self._live.update(table, refresh=True)

    def open(self) -> None:
        with self._lock:
            self._closed, self._live = False, None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._live is not None:
                self._live.stop()


def for_standard_error() -> Display:
    return LiveDisplay() if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else PlainDisplay()


def _left(monitor: DeviceMonitor) -> str:
    if transferred := monitor.transferred:
        return f"{transferred[0] / 1e6:.0f} of {transferred[1] / 1e6:.0f} MB"
    seconds = monitor.seconds_left()
    if not seconds:
        return ""
    minutes, rest = divmod(round(seconds), 60)
    return f"about {minutes}:{rest:02d} left"
