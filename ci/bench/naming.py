"""How often `orchestrate ab` names the one layer of twenty that was widened by a quarter."""

import argparse
import sys

from common import command, report
from neighbours import neighbours

from tests.support.zoo import model_path

WIDENED = "6.conv1"
CHANGED = (WIDENED, "6.conv2")
# As many traced pairs and inferences as by default. The verdict on latency has no part in naming.
FLAGS = ("--threads", 1, "--launches", 8, "--iterations", 60)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="in each condition")
    trials, met = parser.parse_args().trials, []
    sides = model_path("twenty_layers_even"), model_path("twenty_layers_one_wider")
    for load in ("idle", "bursty"):
        first = innocent = 0
        for seed in range(trials):
            with neighbours(load, seed):
                document = command("ab", *sides, *FLAGS, "--seed", seed, passes="timing,trace")
            named = [row["module"] for row in document["comparisons"][0]["modules"]]
            first += named[:1] == [WIDENED]
            innocent += any(module not in CHANGED for module in named)
        print(f"{load}: {innocent} of {trials} trials also listed a layer whose shapes are unchanged")
        met.append(report(f"named first, {load}", 100 * first / trials, at_least=95, unit="%"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
