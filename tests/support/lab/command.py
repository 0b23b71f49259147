"""What `ci/lab [--quirk NAME]... COMMAND...` does once its tools are installed."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.lab.process import Unavailable
from tests.support.lab.quirks import QUIRKS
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


def parse(words):
    """Exits after --help, or a mistake."""
    parser = argparse.ArgumentParser(
        prog="ci/lab",
        usage="ci/lab [--quirk NAME]... COMMAND...",
        description="For example: ci/lab orchestrate --device phone --upload s3://lab/runs",
        epilog="quirks:\n" + "\n".join(f"  {name:22}{effect}" for name, effect in QUIRKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--quirk", action="append", default=[], choices=QUIRKS, metavar="NAME", help="make a device misbehave"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = parser.parse_args(words)
    if not args.command:
        parser.error("name a command to run beside the lab, or see --help")
    return args


def main(words):
    args = parse(words)
    for name in OVERRIDING:
        os.environ.pop(name, None)
    for ending in ENDINGS:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    start = time.monotonic()
    try:
        with (
            tempfile.TemporaryDirectory(prefix="ptebench-lab-") as folder,
            start_lab(Path(folder), dict.fromkeys(args.quirk)) as env,
        ):
            seconds = time.monotonic() - start
            print(f"ci/lab: phone, board and s3://lab are up after {seconds:.1f} s", file=sys.stderr)
            return _run(args.command, env)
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
