"""How often the history marks a 20% step at its run, and a steady series at all, in seeded series."""

import argparse
import sys

from common import report

from orchestrator.report.history.levels import find_levels
from tests.support.noisy_series import OUTLIER_RATE, noisy

LENGTHS = (8, 20, 100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--outliers", type=float, default=OUTLIER_RATE, help="their share of the runs")
    args, met = parser.parse_args(), []

    def share(levels, holds, changes=()):
        series = (noisy(levels, seed, outliers=args.outliers) for seed in range(args.trials))
        return 100 * sum(holds(find_levels(one, changes).steps) for one in series) / args.trials

    for length in LENGTHS:
        at = length - 3
        stepped = [10] * at + [12] * 3

        def marked(steps, at=at):
            return [step.point for step in steps] == [at]

        def spanned(steps, at=at):
            return len(steps) == 1 and steps[0].last_good < at <= steps[0].point

        met += [
            report(f"{length} runs, marked at its run", share(stepped, marked), at_least=95, unit="%"),
            report("  where the file changed there", share(stepped, marked, {at}), at_least=95, unit="%"),
            report("  steady series with a step", share([10] * length, bool), at_most=2, unit="%"),
        ]
        print(f"         between the last good and first bad run: {share(stepped, spanned):.1f}%")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
