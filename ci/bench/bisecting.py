"""How often `orchestrate bisect` finds a step of 2% among 32 builds that are all different files."""

import argparse
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from common import command, report

from tests.support.zoo import model_path

BUILDS = 32


def trial(seed, threads):
    step = random.Random(seed).randrange(1, BUILDS)
    with tempfile.TemporaryDirectory() as folder:
        builds = [Path(folder, f"{place}.pte") for place in range(BUILDS)]
        for place, path in enumerate(builds):
            model = model_path("millisecond_102" if place >= step else "millisecond_100")
            path.write_bytes(model.read_bytes() + bytes([place]) * 16)
        start = time.monotonic()
        found = command("bisect", *builds, "--threads", threads, "--seed", seed)["bisect"]
    print(
        f"step at {step}: {found['state']}, {found['first_bad']}, confirmed {found['confirmed']}", flush=True
    )
    return found["first_bad"] == str(step), time.monotonic() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="for each number of threads")
    parser.add_argument("--threads", nargs="+", type=int, default=(1, 2))
    args, met = parser.parse_args(), []
    trials = args.trials
    for threads in args.threads:
        right, seconds = zip(
            *(trial(seed + threads * trials, threads) for seed in range(trials)), strict=True
        )
        title = f"found with --threads {threads}, in a median of {statistics.median(seconds):.0f} s"
        met.append(report(title, 100 * statistics.mean(right), at_least=95, unit="%"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
