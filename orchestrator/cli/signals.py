"""Makes every way of asking a run to stop act as one Ctrl-C."""

import math
import signal
import sys
import time
from types import FrameType

# `timeout`, `sudo` and a closing terminal deliver one request twice, which is no wish to skip the clean-up.
ECHO_SECONDS = 0.5
_AGAIN_SECONDS = 0.01


class _Stop(KeyboardInterrupt):
    """Once a plain KeyboardInterrupt has left an `exec`, caught or not, CPython ends by SIGINT."""


def _stopping_signals() -> list[int]:
    every = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    return [number for number in every if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup


def stop_on_signals() -> None:
    last = -math.inf

    def interrupt(number: int, _frame: FrameType | None) -> None:
        nonlocal last
        if number == signal.SIGHUP and last > -math.inf:
            return
        if time.monotonic() - last > ECHO_SECONDS or number == signal.SIGALRM:
            last = time.monotonic()
            raise _Stop

    def unraisable(swallowed: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a finaliser, so an interrupt there is repeated."""
        if swallowed.exc_type is _Stop:
            signal.signal(signal.SIGALRM, interrupt)
            signal.setitimer(signal.ITIMER_REAL, _AGAIN_SECONDS)
        else:
            sys.__unraisablehook__(swallowed)

    sys.unraisablehook = unraisable
    for number in _stopping_signals():
        signal.signal(number, interrupt)


def ignore_signals() -> None:
    """For the last moments, when there is nothing left to stop."""
    for number in (*_stopping_signals(), signal.SIGALRM):
        signal.signal(number, signal.SIG_IGN)
