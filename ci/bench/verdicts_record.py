"""Records real pairs of launches beside other work, and adds them to those that tests and trials replay."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from common import ORCHESTRATE, timed
from neighbours import LOADS, neighbours

from orchestrator.readings.pairs import PairedRatios
from orchestrator.runfolder import RunFolder
from tests.support.recorded_pairs import RECORDINGS, SERIES
from tests.support.zoo import model_path


def keep(path, load):
    run, ratios, seconds = RunFolder.open(Path(path)), PairedRatios(), []
    for base, new in zip(*(run.of(case).launches("timing") for case in run.plan.cases), strict=True):
        ratios.add(base.result, new.result)
        seconds.append(round(max(base.outcome["seconds"], new.outcome["seconds"]), 3))
    recording = {
        "neighbours": load,
        "threads": base.result["threads"],
        "models": [case.model for case in run.plan.cases],
        "bases": {name: round(statistics.median(values), 3) for name, values in ratios.bases.items()},
        "seconds": seconds,
        **{name: [round(ratio, 5) for ratio in ratios[name]] for name in SERIES},
    }
    with RECORDINGS.open("a") as file:
        print(json.dumps(recording, separators=(",", ":")), file=file)
    print(f"{load}, {recording['threads']} threads: {len(seconds)} pairs", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=26, help="in each condition")
    parser.add_argument("--load", nargs="+", choices=LOADS, default=LOADS)
    parser.add_argument("--threads", nargs="+", type=int, default=(1, 2))
    parser.add_argument("--seed", type=int, default=2)
    args, model = parser.parse_args(), model_path("millisecond_100")
    # No interval lies within a threshold of 0, so a model against itself uses all its time.
    flags = ("--passes", "timing", "--threshold", "0%", "--time-budget", args.seconds, "--seed", args.seed)
    for load in args.load:
        for threads in args.threads:
            with tempfile.TemporaryDirectory() as out:
                with neighbours(load, args.seed):
                    timed([*ORCHESTRATE, "ab", model, model, *flags, "--threads", threads, "--out", out])
                keep(out, load)


if __name__ == "__main__":
    main()
