"""Makes every way of asking a run to stop act as one Ctrl-C."""

import math
import os
import signal
import stat
import time
from types import FrameType

from orchestrator.execute.streams import discard_output

# `timeout`, `sudo` and a closing terminal deliver one request twice, which is no wish to skip the clean-up.
ECHO_SECONDS = 0.5


def stop_on_signals() -> None:
    last = -math.inf

    def interrupt(number: int, _frame: FrameType | None) -> None:
        nonlocal last
        if number == signal.SIGHUP:
            _leave_terminal()
            if last > -math.inf:
                return
        if time.monotonic() - last > ECHO_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)


def _leave_terminal() -> None:
    for descriptor in (1, 2):
        if stat.S_ISCHR(os.fstat(descriptor).st_mode):
            discard_output(descriptor)
