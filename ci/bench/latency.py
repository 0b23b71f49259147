"""Is the reported latency that of a bare C++ loop over the same model, without XNNPACK's own timing?

Both run on one pinned core, in turns, and the median of the rounds' ratios is held to the target.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ORCHESTRATE, report

from device_agents.build.sdk import fetch_sdk
from device_agents.build.tools import find_compiler, host_arch
from device_agents.contract import Monitor
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from orchestrator.demo import DEMO_MODEL
from tests.support.zoo import model_path

CPU = str(max(os.sched_getaffinity(0)))
LAUNCH_S = 0.05  # short, so that a round's two sides meet the same machine
LIBRARIES = ("", "_threadpool", "_kernels_optimized", "_kernels_quantized", "_backend_xnnpack")


def compile_loop(program):
    sdk = fetch_sdk(DEFAULT_EXECUTORCH, "linux", host_arch(), Monitor())
    command = [*find_compiler("linux", host_arch()), "-O2", "-std=c++17", "-Wall", "-Werror"]
    command += [
        "-rdynamic",
        "-Wno-deprecated-declarations",
        "-DC10_USING_CUSTOM_GENERATED_MACROS",
        "-DET_EVENT_TRACER_ENABLED",
    ]
    command += [f"-isystem{sdk}/include", f"-isystem{sdk}/include/executorch/runtime/core/portable_type/c10"]
    command += [
        Path(__file__).with_name("bare_loop.cpp"),
        "-o",
        program,
        f"-L{sdk}/lib",
        f"-Wl,-rpath,{sdk}/lib",
    ]
    subprocess.run(
        [*command, "-Wl,--no-as-needed", *(f"-lexecutorch{name}" for name in LIBRARIES)], check=True
    )


def bare_ms(program, model, warmup, iterations, **variables):
    command = ["taskset", "-c", CPU, program, model, "1", str(warmup), str(iterations)]
    printed = subprocess.check_output(command, stderr=subprocess.DEVNULL, env=os.environ | variables)
    return [int(ns) / 1e6 for ns in printed.split()]


def reported_ms(model, warmup, iterations, out):
    command = [*ORCHESTRATE, model, "--passes", "timing", "--threads", "1", "--cpus", CPU, "--launches", "1"]
    command += ["--warmup", str(warmup), "--iterations", str(iterations), "--out", out, "--json"]
    document = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return document["results"][0]["latency_ms"]["median"]


def compare(program, model, rounds, folder):
    iterations = max(5, round(LAUNCH_S * 1e3 / bare_ms(program, model, 2, 5)[0]))
    counts = (max(2, iterations // 4), iterations)
    ours, alone, with_input, timing_cost = [], [], [], []
    for number in range(rounds):
        before = bare_ms(program, model, *counts) if number % 2 else None
        ours.append(reported_ms(model, *counts, folder / str(number)))
        bare = before or bare_ms(program, model, *counts)
        alone.append(ours[-1] / bare[0])
        with_input.append(ours[-1] / bare[1])
        timing_cost.append(bare_ms(program, model, *counts, XNNPACK_TIMING="1")[0] / bare[0])
    met = report(f"{model.stem}, reported / bare loop", statistics.median(alone), at_least=0.99, at_most=1.01)
    print(
        f"       {statistics.median(ours):.4g} ms; against a loop that also times the copy of the input: "
        f"{statistics.median(with_input):.4g}x\n"
        f"       XNNPACK's own timing would slow the loop {statistics.median(timing_cost):.4g}x"
    )
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="each with one float32 input")
    parser.add_argument("--rounds", type=int, default=60)
    args = parser.parse_args()
    models = args.models or [DEMO_MODEL, model_path("tiny_operators")]
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "bare_loop")
        compile_loop(program)
        met = [compare(program, model, args.rounds, Path(scratch, str(i))) for i, model in enumerate(models)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
