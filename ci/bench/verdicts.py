"""False verdicts and detections of `orchestrate ab`, beside other work.

A trial compares a model of a millisecond with itself in all default passes, and then with more work. The
targets count in hundreds, which takes `--trials 100`; `--minutes` shares a fixed time among the conditions.
"""

import argparse
import itertools
import statistics
import sys
import time

from common import command, report
from neighbours import neighbours

from tests.support.zoo import model_path

SECONDS_ALLOWED = 30
TIME_BUDGET = 26  # of launches, which leaves room for the rest of the command
NULL_BUDGET = 6  # a model against itself uses all the time that it gets, and the interval holds at any look
# By load: the model with more work, how much more, and a threshold of half of that.
CHANGES = {"bursty": ("millisecond_100_5", "0.5%", "0.25%"), "busy": ("millisecond_103", "3%", "1.5%")}


class Condition:
    def __init__(self, load, threads):
        self.name = f"{load}, {threads} thread{'s' * (threads > 1)}"
        self.load, self.threads = load, threads
        self.false, self.found, self.seconds = [], [], []

    def trial(self, seed, questions):
        model, (heavier, _, threshold) = model_path("millisecond_100"), CHANGES[self.load]
        flags = ("--threads", self.threads, "--seed", seed, "--threshold", threshold, "--time-budget")
        with neighbours(self.load, seed):
            if "false" in questions:
                comparisons = command("ab", model, model, *flags, NULL_BUDGET, passes=None)["comparisons"]
                self.false.append(any(one["verdict"] in ("faster", "slower") for one in comparisons))
            if "found" in questions:
                start = time.monotonic()
                latency = command("ab", model, model_path(heavier), *flags, TIME_BUDGET)["comparisons"][0]
                self.seconds.append(time.monotonic() - start)
                self.found.append(latency["verdict"] == "slower" and self.seconds[-1] <= SECONDS_ALLOWED)
                low, high = latency["ci95"]
                print(
                    f"{self.name}: {latency['verdict']}, {low:.4f} to {high:.4f}, {self.seconds[-1]:.0f} s",
                    flush=True,
                )

    def conclude(self):
        if self.false:
            title = f"{self.name}: false verdicts, {sum(self.false)} of {len(self.false)}"
            yield report(title, 100 * statistics.mean(self.false), at_most=1, unit="%")
        if self.found:
            title = f"{self.name}: {CHANGES[self.load][1]} found, {sum(self.found)} of {len(self.found)}"
            title += f", in a median of {statistics.median(self.seconds):.1f} s"
            yield report(title, 100 * statistics.mean(self.found), at_least=90, unit="%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--trials", type=int, default=2, help="in each condition")
    length.add_argument("--minutes", type=float, help="take trials in all conditions for this long")
    parser.add_argument("--load", nargs="+", choices=CHANGES, default=CHANGES)
    parser.add_argument("--threads", nargs="+", type=int, default=(1, 2))
    parser.add_argument("--only", nargs="+", choices=("false", "found"), default=("false", "found"))
    args = parser.parse_args()

    command(model_path("millisecond_100"), "--launches", 1, "--iterations", 1)  # builds the runner
    conditions = [Condition(load, threads) for load in args.load for threads in args.threads]
    start = time.monotonic()
    for seed in itertools.count(1):
        for condition in conditions:
            condition.trial(seed, args.only)
        if time.monotonic() - start >= args.minutes * 60 if args.minutes else seed >= args.trials:
            break
    met = [outcome for condition in conditions for outcome in condition.conclude()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
