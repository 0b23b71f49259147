"""The quality pass costs little beyond its inferences, and no more memory for ten times the samples.

The pass's time is its whole launch on the device, with loading, reading each sample and scoring it. That is
set against the inferences inside the same launch, so that a busy host slows both alike.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import ORCHESTRATE, report, timed

from orchestrator.demo import DEMO_MODEL
from orchestrator.formats.pte import read_program


def write_samples(path, count):
    """Read-only views of one sample, so that this process stays small: a child starts at its peak."""
    method = read_program(DEMO_MODEL).methods["forward"]
    shapes = (method.tensor(index).shape[1:] for index in (*method.inputs, *method.outputs))
    one, answer = (np.random.default_rng(0).standard_normal(shape, np.float32) for shape in shapes)
    arrays = {"x": one, "output": answer, "label": np.int64(0)}
    np.savez(path, **{name: np.broadcast_to(array, (count, *array.shape)) for name, array in arrays.items()})


def measure(folder, count):
    """The runner's own account of its launch, and the host's peak."""
    samples, out = folder / f"{count}.npz", folder / f"run-{count}"
    write_samples(samples, count)
    flags = ["--samples", samples, "--passes", "quality", "--threads", 1, "--out", out]
    _, peak = timed([*ORCHESTRATE, DEMO_MODEL, *flags])
    (launch,) = out.glob("cases/*/raw/quality-000/result.json")
    return json.loads(launch.read_text()), peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000)
    count = parser.parse_args().samples
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), 2)  # builds the runner
        (few, few_peak), (many, many_peak) = (measure(Path(folder), one) for one in (count, 10 * count))
    whole, grown = (few["ended_ns"] - few["started_ns"]) / few["inferences_ns"], f"for {10 * count} samples"
    met = [
        report(f"{count} samples, against their inferences", whole, at_most=1.1),
        report(f"the device's peak {grown}", many["peak_rss_bytes"] / few["peak_rss_bytes"], at_most=1.05),
        report(f"the host's peak {grown}", many_peak / few_peak, at_most=1.05),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
