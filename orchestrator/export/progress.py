"""Tells which step a running export is at, and how long it has taken."""

import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

STEP = "step.txt"  # the worker keeps its current step here
_LOOK_SECONDS = 0.25
_QUIET_SECONDS = 3.0  # an export that ends sooner needs no progress
_REPEAT_SECONDS = 20.0


def follow(
    worker: "subprocess.Popen[bytes]",
    work: Path,
    say: Callable[[str], None],
    stop: threading.Event | None = None,
) -> int:
    """Returns the worker's exit status."""
    start, told, told_at = time.monotonic(), "", 0.0
    while True:
        with suppress(subprocess.TimeoutExpired):
            return worker.wait(_LOOK_SECONDS)
        if stop and stop.is_set():
            raise KeyboardInterrupt
        spent = time.monotonic() - start
        step = (work / STEP).read_text() if (work / STEP).exists() else "importing PyTorch"
        if spent >= _QUIET_SECONDS and (step != told or spent - told_at >= _REPEAT_SECONDS):
            say(f"  {int(spent) // 60}:{int(spent) % 60:02} {step}")
            told, told_at = step, spent
