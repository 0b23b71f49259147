"""What `ci/lab COMMAND...` does once its tools are installed."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.lab.process import Unavailable
from tests.support.lab.shared import start_lab

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# These would take precedence over the lab's own endpoint and keys.
OVERRIDING = (
    "AWS_PROFILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_SESSION_TOKEN",
    "ADB_SERVER_SOCKET",
    "ANDROID_SERIAL",
)


def main(command):
    for name in OVERRIDING:
        os.environ.pop(name, None)
    for ending in ENDINGS:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    start = time.monotonic()
    try:
        with tempfile.TemporaryDirectory(prefix="ptebench-lab-") as folder, start_lab(Path(folder)) as env:
            seconds = time.monotonic() - start
            print(f"ci/lab: phone, board and s3://lab are up after {seconds:.1f} s", file=sys.stderr)
            return _run(command, env)
    except (Unavailable, RuntimeError) as error:
        print(f"ci/lab: {error}", file=sys.stderr)
        return 125


def _run(command, env):
    try:
        child = subprocess.Popen(command, env={**os.environ, **env})
    except OSError as error:
        print(f"ci/lab: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127

    def forward(number, _):
        # A terminal sends Ctrl-C to the command itself, and a second one would cut its clean-up short.
        if number != signal.SIGINT or not _in_foreground():
            child.send_signal(number)

    for ending in ENDINGS:
        signal.signal(ending, forward)
    status = child.wait()
    return status if status >= 0 else 128 - status


def _in_foreground():
    try:
        with open("/dev/tty", "rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
