"""How often the intervals hold the true ratio, in a seeded simulation with drift and outliers."""

import argparse
import sys
from functools import partial

from common import report

from tests.support.noisy_device import covers, simulate_ab, simulate_compare, simulate_fixed_ab

TRUE_RATIOS = (0.9, 1.0, 1.02, 1.03)  # 1.02 is on the threshold, where sampling looks most often
ALPHA = 0.05  # without the correction for several comparisons, which only widens them
DESIGNS = {
    "ab, stopping when decided": simulate_ab,
    "ab --launches 20": partial(simulate_fixed_ab, pairs=20),
    "ab --launches 4": partial(simulate_fixed_ab, pairs=4),
    "compare": simulate_compare,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000, help="for each design")
    trials = parser.parse_args().trials
    met = []
    for name, simulate in DESIGNS.items():
        ratios = (TRUE_RATIOS[seed % len(TRUE_RATIOS)] for seed in range(trials))
        covered = sum(covers(simulate(seed, ratio, ALPHA), ratio) for seed, ratio in enumerate(ratios))
        met.append(report(f"coverage of {name}", 100 * covered / trials, at_least=94, unit="%"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
