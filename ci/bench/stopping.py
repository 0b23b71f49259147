"""Sends one signal at a seeded moment to each of many runs, and counts those that do not stop cleanly."""

import argparse
import json
import os
import pty
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from common import ORCHESTRATE, report

FLAGS = ("--passes=timing,trace,memory", "--threads=1", "--launches=6", "--iterations=60", "--wait=0")
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PATIENCE_SECONDS = 20


def catches_signals(process):
    """Until then Python itself is starting, and nothing has been touched."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("SigCgt:")[2].split()[0], 16) >> (signal.SIGHUP - 1) & 1


def runners_of(mark):
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (folder / "comm").read_text().startswith("ptebench") and mark in (
                folder / "environ"
            ).read_bytes():
                yield folder.name


def drain(descriptor, into):
    with suppress(OSError):
        while chunk := os.read(descriptor, 65536):
            into += chunk
    os.close(descriptor)


def trial(out, number, delay, live):
    """Returns the exit status, the seconds from the signal or else from the start, and what went wrong."""
    ours, theirs = pty.openpty() if live else os.pipe()
    log, mark = bytearray(), os.urandom(8).hex()
    env = {**os.environ, "TERM": "xterm", "STOPPING_TRIAL": mark, "ORCHESTRATE_RUNNER_ENV": "STOPPING_TRIAL"}
    command = [*ORCHESTRATE, *FLAGS, f"--out={out}"]
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        reader = threading.Thread(target=drain, args=(ours, log))
        reader.start()
        while process.poll() is None and not catches_signals(process):
            time.sleep(0.001)
        if number:
            time.sleep(delay)
            process.send_signal(number)
        start = time.monotonic()
        with suppress(subprocess.TimeoutExpired):
            process.wait(PATIENCE_SECONDS if number else None)
        seconds, hung = time.monotonic() - start, process.poll() is None
        process.kill()
    reader.join()
    result = out / "result.json"
    errors = [one["error"] for one in json.loads(result.read_text())["results"]] if result.exists() else []
    faults = {
        "hung": hung,
        "traceback": b"Traceback" in log,
        f"status {process.returncode}": process.returncode not in (0, 130),
        "runner left": any(runners_of(mark.encode())),
        "blamed on the model": any(error and "--resume" not in error for error in errors),
    }
    wrong = [name for name, happened in faults.items() if happened]
    return (
        process.returncode,
        seconds,
        wrong and f"{', '.join(wrong)} {errors}\n{log.decode(errors='replace')[-1500:]}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signals", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    chance, statuses, slowest, unclean = random.Random(args.seed), Counter(), 0.0, 0
    for number in SIGNALS:
        signal.signal(number, signal.default_int_handler)  # an ignored one would be inherited
    with tempfile.TemporaryDirectory() as scratch:
        # Each run refuses to wait, so a lease that the one before it left would fail it.
        os.environ["ORCHESTRATE_LEASES"] = scratch
        whole = [trial(Path(scratch, name), None, 0, live=True)[1] for name in ("cold", "warm")][-1]
        for index in range(args.signals):
            number, delay = chance.choice(SIGNALS), chance.uniform(0, whole)
            status, seconds, wrong = trial(Path(scratch, str(index)), number, delay, live=index % 2)
            statuses[status] += 1
            slowest, unclean = max(slowest, seconds), unclean + bool(wrong)
            if wrong:
                print(f"trial {index}, {number.name} after {delay:.3f} s: {wrong}", flush=True)
    print(f"{statuses[130]} runs were stopped, and {statuses[0]} had ended; the slowest took {slowest:.1f} s")
    return report("runs that hung, failed, or left a traceback, runner or lease", unclean, at_most=0, unit="")


if __name__ == "__main__":
    sys.exit(not main())
