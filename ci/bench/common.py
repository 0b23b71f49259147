"""What the benchmarks share. Run one with `.venv/bin/python ci/bench/NAME.py`."""

import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ORCHESTRATE = [sys.executable, "-m", "orchestrator"]

sys.path.insert(0, str(ROOT))
os.environ["PYTHONPATH"] = str(ROOT)
os.environ.setdefault("ORCHESTRATE_CACHE", str(ROOT / ".cache/ptebench"))
os.environ.update(AWS_EC2_METADATA_DISABLED="true", ADB_MDNS="0", ADB_EMU="0", ADB_USB="0")


def report(what, value, *, at_most=None, at_least=None, unit="x"):
    """Prints a figure beside its target, and returns whether it met it."""
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    bounds = (("at least", at_least), ("at most", at_most))
    target = " and ".join(f"{word} {bound:g}{unit}" for word, bound in bounds if bound is not None)
    print(f"{'met   ' if met else 'MISSED'} {what}: {value:.4g}{unit} (target: {target})", flush=True)
    return met


def command(*words, passes="timing"):
    """The real command's result document, from this process. `passes=None` leaves the default ones."""
    from orchestrator.cli.main import attempt

    output, errors, chosen = io.StringIO(), io.StringIO(), ["--passes", passes] if passes else []
    with tempfile.TemporaryDirectory() as out, redirect_stdout(output), redirect_stderr(errors):
        status, problem = attempt([*map(str, words), *chosen, "--out", out, "--json"])
    if status not in (0, 3):
        sys.exit(
            f"orchestrate exited with {status}: {problem}\n{errors.getvalue()}{output.getvalue()[:3000]}"
        )
    return json.loads(output.getvalue())


def timed(command, **options):
    """Runs a command to its end, and returns its seconds and its peak resident bytes."""
    start = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], **{"stdout": subprocess.DEVNULL, **options})
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return seconds, usage.ru_maxrss * 1024


def median_ratio(measure, baseline, rounds):
    """The median of `measure() / baseline()`, taken in turns so that drift hits both alike."""
    ratios = []
    for round_number in range(rounds):
        if round_number % 2:
            ours, theirs = measure(), baseline()
        else:
            theirs, ours = baseline(), measure()
        ratios.append(ours / theirs)
    return statistics.median(ratios)
