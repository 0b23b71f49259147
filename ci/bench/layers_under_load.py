"""Each layer's share beside three busy processes a core, against its share on the idle host."""

import argparse
import statistics
import sys

from common import command, report
from neighbours import neighbours

from tests.support.zoo import model_path

LIGHTEST = 0.01  # of the time; a tenth of less is within the idle host's own noise


def profile_of(model, threads, load):
    with neighbours(load, 0):
        return command(model, "--threads", threads, passes="trace")["results"][0]["profile"]


def shares(profile, depth):
    return {
        row["module"]: row["share"]
        for row in profile["by_module"]
        if row["module"] and row["module"].count(".") == depth
    }


def worst_error(idle, busy, depth):
    """In percent of the idle share."""
    before, after = shares(idle, depth), shares(busy, depth)
    return max(100 * abs(after[name] / share - 1) for name, share in before.items() if share >= LIGHTEST)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3)
    trials, met = parser.parse_args().trials, []
    for length in ("short", "long"):
        model = model_path(f"encoder_of_{length}_operators")
        for threads in (1, 2):
            what = f"{length} operators, --threads {threads}"
            runs = [[profile_of(model, threads, load) for load in ("idle", "busy")] for _ in range(trials)]
            for depth, parts in enumerate(("layer", "part of a layer")):
                error = statistics.median(worst_error(*run, depth) for run in runs)
                met.append(report(f"worst {parts}, {what}", error, at_most=10, unit="%"))
            lost = statistics.median(busy["lost_ms"] / busy["elapsed_ms"] for _, busy in runs)
            time = statistics.median(busy["inference_ms"] / idle["inference_ms"] for idle, busy in runs)
            best = statistics.median(
                busy["roofline"]["gflops_per_s"]["float32"] / idle["roofline"]["gflops_per_s"]["float32"]
                for idle, busy in runs
            )
            print(
                f"       {lost:.0%} was lost; against idle, the rows are {time:.2f}x and the best {best:.2f}x"
            )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
