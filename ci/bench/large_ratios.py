"""Whether the interval that `ab` takes beside bursty neighbours holds a large idle ratio."""

import argparse
import statistics
import sys

from common import command, report
from neighbours import LOADS, neighbours

from tests.support.zoo import model_path

WORK = ((400, 100), (200, 100), (100, 200), (100, 400))  # of the base and the new side, in percent
ALLOWANCE = 1.02
IDLE_PAIRS = 30


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=25, help="for each ratio and number of threads")
    parser.add_argument("--load", choices=LOADS, default="bursty")
    args, met = parser.parse_args(), []
    for threads in (1, 2):
        held = []
        for work in WORK:
            words = ("ab", *(model_path(f"millisecond_{share}") for share in work), "--threads", threads)
            idle, ratios = command(*words, "--launches", IDLE_PAIRS)["comparisons"][0]["ratio"], []
            for seed in range(args.trials):
                with neighbours(args.load, seed):
                    latency = command(*words, "--seed", seed)["comparisons"][0]
                held.append(latency["ci95"][0] / ALLOWANCE <= idle <= latency["ci95"][1] * ALLOWANCE)
                ratios.append(latency["ratio"])
            print(f"idle {idle:.3f}, {args.load} {statistics.median(ratios):.3f}", flush=True)
        title = f"held on {threads} thread{'s' * (threads > 1)}, {sum(held)} of {len(held)}"
        met.append(report(title, 100 * statistics.mean(held), at_least=90, unit="%"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
