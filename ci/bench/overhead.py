"""The host's own cost, against a bare `python -c pass`."""

import compileall
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ORCHESTRATE, ROOT, median_ratio, report, timed

ROUNDS = 9


def bare():
    return min(timed([sys.executable, "-c", "pass"])[0] for _ in range(3))


def outside_the_runner():
    """A default timing run, less the time between each runner's first and last clock reading."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = timed(
            [*ORCHESTRATE, "--passes=timing", "--out=run"], cwd=folder, stderr=subprocess.DEVNULL
        )
        launches = [
            json.loads(path.read_text()) for path in Path(folder).glob("run/cases/*/raw/*/result.json")
        ]
    return seconds - sum(launch["ended_ns"] - launch["started_ns"] for launch in launches) / 1e9


def main():
    # As pip does when it installs; a checkout may have no bytecode yet.
    for package in ("orchestrator", "device_agents"):
        compileall.compile_dir(ROOT / package, quiet=1)
    outside_the_runner()  # builds the runner
    print(f"python -c pass: {bare() * 1e3:.1f} ms")
    help_ratio = median_ratio(lambda: timed([*ORCHESTRATE, "--help"])[0], bare, 3 * ROUNDS)
    met = [
        report("orchestrate --help", help_ratio, at_most=10),
        report(
            "a warm timing run, outside the runner",
            median_ratio(outside_the_runner, bare, ROUNDS),
            at_most=25,
        ),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
