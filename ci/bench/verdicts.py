"""False alarms and detections of `orchestrate ab`, beside running one model and then the other.

A trial compares a 1 ms model with itself, and with 3% more work, by both methods. The targets count in
hundreds, which takes `--trials 100`; `--minutes` shares a fixed time among the conditions instead.
"""

import argparse
import io
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

from common import report

from orchestrator.cli.main import attempt
from tests.support.zoo import model_path

SECONDS_ALLOWED = 20
NAIVE_THRESHOLD = 0.05
NEIGHBOUR = """
import random, select, sys, time
random.seed(sys.argv[1])
source, target = bytearray(b"x" * (16 << 20)), bytearray(16 << 20)
while not select.select([sys.stdin], [], [], random.uniform(0.02, 0.4))[0]:  # ends when its parent does
    end = time.monotonic() + random.uniform(0.02, 0.4)
    while time.monotonic() < end:
        target[:] = source
"""


@contextmanager
def neighbours(count, seed):
    """Processes that copy memory in bursts, for half of the time."""
    with ExitStack() as stack:
        for index in range(count):
            command = [sys.executable, "-c", NEIGHBOUR, f"{seed}.{index}"]
            stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
        yield


def command(*words, passes="timing"):
    """The real command, in this process. Only the timing pass bears on a latency verdict."""
    output, errors = io.StringIO(), io.StringIO()
    with tempfile.TemporaryDirectory() as out, redirect_stdout(output), redirect_stderr(errors):
        status, problem = attempt([*map(str, words), "--passes", passes, "--out", out, "--json"])
    if status not in (0, 3):
        sys.exit(
            f"orchestrate exited with {status}: {problem}\n{errors.getvalue()}{output.getvalue()[:3000]}"
        )
    return json.loads(output.getvalue())


def ours(base, new, threads, seed):
    start = time.monotonic()
    comparisons = command("ab", base, new, "--threads", threads, "--seed", seed)["comparisons"]
    return comparisons[0], time.monotonic() - start


def naive(base, new, threads):
    flags = ("--threads", threads, "--launches", 1, "--warmup", 10, "--iterations", 50)
    before, after = (command(model, *flags)["results"][0]["latency_ms"]["median"] for model in (base, new))
    change = after / before - 1
    return "slower" if change > NAIVE_THRESHOLD else "faster" if change < -NAIVE_THRESHOLD else "same"


class Condition:
    def __init__(self, load, threads):
        self.name = f"{load}, {threads} thread{'s' * (threads > 1)}"
        self.neighbour_count = 2 if load == "bursty" else 0
        self.threads = threads
        self.counts = Counter(trials=0)
        self.seconds, self.ratios = [], []

    def trial(self, model, heavier, seed):
        with neighbours(self.neighbour_count, seed):
            unchanged, unchanged_seconds = ours(model, model, self.threads, seed)
            changed, seconds = ours(model, heavier, self.threads, seed)
            self.counts.update(
                trials=1,
                false=unchanged["verdict"] in ("faster", "slower"),
                same=unchanged["verdict"] == "same",
                found=changed["verdict"] == "slower" and seconds <= SECONDS_ALLOWED,
                naive_false=naive(model, model, self.threads) != "same",
                naive_found=naive(model, heavier, self.threads) == "slower",
            )
        self.seconds.append(seconds)
        self.ratios.append(changed["ratio"])
        print(
            f"{self.name} #{self.counts['trials']}: "
            f"itself {unchanged['verdict']} in {unchanged_seconds:.1f} s, "
            f"+3% {changed['verdict']} ({changed['ratio']:.3f}, {changed['launches'][0]} pairs of "
            f"{changed['base']['value']:.2f} ms) in {seconds:.1f} s; "
            f"so far {self.counts['false']} false, {self.counts['found']} found",
            flush=True,
        )

    def conclude(self):
        counts, trials = self.counts, self.counts["trials"]
        print(
            f"{self.name}, {trials} trials. ab: {counts['false']} false ({counts['same']} same), "
            f"{counts['found']} found, at a median ratio of {statistics.median(self.ratios):.3f} "
            f"and in a median of {statistics.median(self.seconds):.1f} s. "
            f"Naive: {counts['naive_false']} false, {counts['naive_found']} found."
        )
        return [
            report("  false verdicts", 100 * counts["false"] / trials, at_most=1, unit="%"),
            report("  3% found within 20 s", 100 * counts["found"] / trials, at_least=90, unit="%"),
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--trials", type=int, default=2, help="in each condition")
    length.add_argument("--minutes", type=float, help="take trials in all conditions for this long")
    parser.add_argument("--load", nargs="+", choices=("idle", "bursty"), default=("idle", "bursty"))
    parser.add_argument("--threads", nargs="+", type=int, default=(1, 2))
    args = parser.parse_args()

    model, heavier = model_path("millisecond_100"), model_path("millisecond_103")
    naive(model, heavier, 1)  # builds the runner
    conditions = [Condition(load, threads) for load in args.load for threads in args.threads]
    start = time.monotonic()
    for seed in itertools.count(1):
        for condition in conditions:
            condition.trial(model, heavier, seed)
        if time.monotonic() - start >= args.minutes * 60 if args.minutes else seed >= args.trials:
            break
    met = [outcome for condition in conditions for outcome in condition.conclude()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
