"""The targets of verdicts.py, in seeded trials on recorded pairs. It needs no idle host."""

import argparse
import statistics
import sys
from functools import partial

from common import report
from verdicts import CHANGES, COPY_LOADS, SECONDS_ALLOWED, TIME_BUDGET, named

from tests.support.recorded_pairs import replay


def percent(outcomes):
    return 100 * statistics.mean(outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="for each figure")
    parser.add_argument("--noise", type=float, default=1.0, help="times as far apart as they were recorded")
    args, met = parser.parse_args(), []
    seeds = range(args.trials)
    for threads in (1, 2):
        for load, (_, change) in CHANGES.items():
            name = named(load, threads)
            hunt = partial(replay, load, threads, threshold=change / 2, budget=TIME_BUDGET, noise=args.noise)
            trials = [hunt(seed, change) for seed in seeds]
            found = percent(one.verdicts[0] == "slower" and one.seconds <= SECONDS_ALLOWED for one in trials)
            seconds = statistics.median(one.seconds for one in trials)
            title = f"{name}: {change:.1%} found, in a median of {seconds:.1f} s"
            met.append(report(title, found, at_least=90, unit="%"))
            false = percent(hunt(seed).shows_a_change for seed in seeds)
            met.append(report(f"{name}: false verdicts", false, at_most=1, unit="%"))
        for load in COPY_LOADS:
            trials = [replay(load, threads, seed, noise=args.noise) for seed in seeds]
            seconds = statistics.median(one.seconds for one in trials)
            title = f"{named(load, threads)}: a copy is safe to merge, in a median of {seconds:.1f} s"
            met.append(report(title, percent(one.is_safe for one in trials), at_least=95, unit="%"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
