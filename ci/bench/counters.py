"""Instruction counts on the lab's phone: do they repeat, add up, and follow the work?"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ORCHESTRATE, report

from orchestrator.demo import DEMO_MODEL
from tests.support.lab.shared import use_guest
from tests.support.zoo import model_path

OPTIONS = ("--device", "phone", "--passes", "counters,trace", "--counters", "instructions", "--json")
FEW_INFERENCES = ("--iterations", "3", "--warmup", "1")


def count(guest, models, out):
    """Each model's result, from one fresh launch."""
    command = [*ORCHESTRATE, *models, *OPTIONS, *FEW_INFERENCES, "--out", out]
    done = subprocess.run(command, env={**os.environ, **guest.env}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return {result["model"]: result for result in json.loads(done.stdout)["results"]}


def instructions(result):
    return result["counters"]["instructions"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="launches over which the count must repeat")
    runs = parser.parse_args().runs
    models = [DEMO_MODEL, *map(model_path, ("work_100", "work_110", "small_calls"))]
    with tempfile.TemporaryDirectory() as folder, use_guest(Path(folder, "guest")) as guest:
        first = count(guest, models, Path(folder, "0"))
        again = [count(guest, [DEMO_MODEL], Path(folder, str(run)))["demo"] for run in range(1, runs)]

    repeats = [instructions(result) for result in (first["demo"], *again)]
    spread = (max(repeats) - min(repeats)) / statistics.median(repeats)
    met = [report(f"range of instructions over {runs} launches", 100 * spread, at_most=0.5, unit="%")]
    for model, result in first.items():
        gap = abs(result["counter_details"]["instructions"]["operators_sum"] / instructions(result) - 1)
        met.append(report(f"operators' sum against the inference, {model}", 100 * gap, at_most=2, unit="%"))
    for model, result in first.items():
        calls = [call for call in result["profile"]["operators"] if call["children"]]
        if calls:
            inside = sum(instructions(child) for call in calls for child in call["children"])
            gap = abs(inside / sum(map(instructions, calls)) - 1)
            met.append(
                report(f"inner operators against their calls, {model}", 100 * gap, at_most=3, unit="%")
            )
    growth = instructions(first["work_110"]) / instructions(first["work_100"])
    met.append(report("instructions with 10% more work", growth, at_least=1.095, at_most=1.105))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
