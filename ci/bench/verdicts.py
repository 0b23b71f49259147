"""Live trials of `orchestrate ab` beside other work, on a model of about a millisecond.

`found` compares it with more work, and `false` with itself, both at a threshold of half the change.
`safe` compares it with its copy, with all the defaults. verdicts_replayed.py takes thousands of trials.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from common import command, report
from neighbours import neighbours

from tests.support.zoo import model_path

SECONDS_ALLOWED = 30
TIME_BUDGET = 26  # of launches, which leaves room for the rest of the command
NULL_BUDGET = 4  # a model against itself uses all the time that it gets, and any budget has the same error
CHANGES = {"bursty": ("millisecond_100_5", 0.005), "busy": ("millisecond_103", 0.03)}  # by load
COPY_LOADS = ("idle", "bursty")


def named(load, threads):
    return f"{load}, {threads} thread{'s' * (threads > 1)}"


def hunt(load, new, budget, flags):
    threshold = f"{CHANGES[load][1] * 50:g}%"
    words = ("ab", model_path("millisecond_100"), model_path(new), *flags, "--threshold", threshold)
    return command(*words, "--time-budget", budget)["comparisons"]


def found(load, flags):
    start = time.monotonic()
    latency = hunt(load, CHANGES[load][0], TIME_BUDGET, flags)[0]
    in_time = time.monotonic() - start <= SECONDS_ALLOWED
    return latency["verdict"] == "slower" and in_time, "{:.4f} to {:.4f}".format(*latency["ci95"])


def false(load, flags):
    verdicts = [one["verdict"] for one in hunt(load, "millisecond_100", NULL_BUDGET, flags)]
    return bool({"faster", "slower"} & set(verdicts)), ", ".join(verdicts)


def safe(load, flags):
    model = model_path("millisecond_100")
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(model, Path(folder, "copy.pte"))
        answer = command("ab", model, copy, *flags, passes=None)["answer"]
    return answer["kind"] == "pass", answer["reasons"][0]


# Each kind of trial, with its loads and its target.
TRIALS = {
    "found": (found, CHANGES, {"at_least": 90}),
    "false": (false, CHANGES, {"at_most": 1}),
    "safe": (safe, COPY_LOADS, {"at_least": 95}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5, help="for each load and number of threads")
    parser.add_argument("--threads", nargs="+", type=int, default=(1, 2))
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=TRIALS)
    args = parser.parse_args()

    command(model_path("millisecond_100"), "--launches", 1, "--iterations", 1)  # builds the runner
    conditions = [(kind, load, n) for kind in args.only for load in TRIALS[kind][1] for n in args.threads]
    taken = {condition: [] for condition in conditions}
    for seed in range(1, args.trials + 1):
        for kind, load, threads in conditions:
            with neighbours(load, seed):
                start = time.monotonic()
                outcome, detail = TRIALS[kind][0](load, ("--threads", threads, "--seed", seed))
                seconds = time.monotonic() - start
            taken[kind, load, threads].append((outcome, seconds))
            print(f"{named(load, threads)}: {kind} {outcome}, in {seconds:.0f} s: {detail}", flush=True)
    met = []
    for (kind, load, threads), trials in taken.items():
        outcomes, seconds = zip(*trials, strict=True)
        title = f"{named(load, threads)}: {kind}, {sum(outcomes)} of {len(outcomes)}"
        title += f", in a median of {statistics.median(seconds):.1f} s"
        met.append(report(title, 100 * statistics.mean(outcomes), **TRIALS[kind][2], unit="%"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
