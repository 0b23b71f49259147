"""Progress on standard error: a live table on a terminal, and plain lines elsewhere."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from orchestrator.catalogue.text import printable
from orchestrator.execute.monitor import DeviceMonitor
from orchestrator.execute.streams import discard_output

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

    def close(self) -> None: ...


class PlainDisplay(Display):
    def announce(self, line: str) -> None:
        self.say(line)

    def say(self, line: str) -> None:
        with _reader_may_leave():
            sys.stderr.write(printable(line, lines=True) + "\n")


class LiveDisplay(PlainDisplay):
    redraws = True

    def __init__(self) -> None:
        self._live: Live | None = None
        self._closed = False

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
        with _reader_may_leave():
            if self._live is None:
                self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
                self._live.start()
            self._live.update(table, refresh=True)

    def close(self) -> None:
        self._closed = True
        if self._live is not None:
            with _reader_may_leave():
                self._live.stop()


def for_standard_error() -> Display:
    return LiveDisplay() if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else PlainDisplay()


@contextmanager
def _reader_may_leave() -> Iterator[None]:
    """Ctrl-C also ends a `tee`. Progress that nobody reads must not stop a run or its clean-up."""
    try:
        yield
    except OSError:
        discard_output(sys.stderr.fileno())


def _left(monitor: DeviceMonitor) -> str:
    if transferred := monitor.transferred:
        return f"{transferred[0] / 1e6:.0f} of {transferred[1] / 1e6:.0f} MB"
    seconds = monitor.seconds_left()
    if not seconds:
        return ""
    minutes, rest = divmod(round(seconds), 60)
    return f"about {minutes}:{rest:02d} left"
