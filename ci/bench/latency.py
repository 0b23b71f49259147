"""Are the reported latency and memory those of a bare C++ loop over ExecuTorch's Module, with like options?

The loop has XNNPACK's own timing off. Its weight cache is on for --like android, and off for --like linux.
Both run on one pinned core, in turns, and the median of the rounds' ratios is held to the target.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from unittest.mock import patch

from common import ORCHESTRATE, report
from common import command as orchestrate

from device_agents.build.sdk import fetch_sdk
from device_agents.build.tools import find_compiler, host_arch
from device_agents.contract import Monitor
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from orchestrator.demo import DEMO_MODEL
from tests.support.zoo import model_path

CPU = str(max(os.sched_getaffinity(0)))
LAUNCH_S = 0.05  # short, so that a round's two sides meet the same machine
LIKE = {"linux": {}, "android": {"WEIGHT_CACHE": "1"}}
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


def run_loop(program, model, like, warmup, iterations, **variables):
    words = ["taskset", "-c", CPU, program, model, "1", str(warmup), str(iterations)]
    printed = subprocess.check_output(
        words, stderr=subprocess.DEVNULL, env=os.environ | LIKE[like] | variables
    )
    return [int(number) for number in printed.split()]


def bare_ms(*arguments, **variables):
    return [ns / 1e6 for ns in run_loop(*arguments, **variables)[:2]]


def reported_ms(model, like, warmup, iterations, out):
    command = [*ORCHESTRATE, model, "--passes", "timing", "--threads", "1", "--cpus", CPU, "--launches", "1"]
    command += [
        "--warmup",
        str(warmup),
        "--iterations",
        str(iterations),
        "--like",
        like,
        "--out",
        out,
        "--json",
    ]
    document = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return document["results"][0]["latency_ms"]["median"]


def compare_latency(program, model, like, rounds, folder):
    iterations = max(5, round(LAUNCH_S * 1e3 / bare_ms(program, model, like, 2, 5)[0]))
    counts = (max(2, iterations // 4), iterations)
    ours, alone, with_input, timing_cost = [], [], [], []
    for number in range(rounds):
        before = bare_ms(program, model, like, *counts) if number % 2 else None
        ours.append(reported_ms(model, like, *counts, folder / str(number)))
        bare = before or bare_ms(program, model, like, *counts)
        alone.append(ours[-1] / bare[0])
        with_input.append(ours[-1] / bare[1])
        timing_cost.append(bare_ms(program, model, like, *counts, XNNPACK_TIMING="1")[0] / bare[0])
    met = report(
        f"{model.stem} like {like}, reported / bare loop",
        statistics.median(alone),
        at_least=0.99,
        at_most=1.01,
    )
    print(
        f"       {statistics.median(ours):.4g} ms; against a loop that also times the copy of the input: "
        f"{statistics.median(with_input):.4g}x\n"
        f"       XNNPACK's own timing would slow the loop {statistics.median(timing_cost):.4g}x"
    )
    return met


# glibc otherwise keeps a freed copy of the weights or not, by where small blocks happen to lie.
@patch.dict(os.environ, MALLOC_MMAP_THRESHOLD_="131072")
def compare_memory(program, model, like):
    document = orchestrate(model, "--like", like, "--threads", 1, passes="memory")
    memory = document["results"][0]["memory"]
    met = []
    for phase, bare in zip(("load", "steady"), run_loop(program, model, like, 1, 3)[2:], strict=True):
        added = memory[phase]["peak_rss_bytes"] - memory["baseline_rss_bytes"]
        what = f"{model.stem} like {like}, {added / 2**20:.1f} MiB added ({phase}) / bare loop"
        met.append(report(what, added / bare, at_least=0.97, at_most=1.03))
    return all(met)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="each with one float32 input")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--like", action="append", choices=LIKE, help="default: each")
    args = parser.parse_args()
    # Memory is compared where the weights outweigh a few pages of bookkeeping.
    large = args.models or [model_path("shared_weights"), model_path("heavy_weights")]
    timed = args.models or [DEMO_MODEL, model_path("tiny_operators"), model_path("shared_weights")]
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "bare_loop")
        compile_loop(program)
        met = [compare_memory(program, model, like) for model, like in product(large, args.like or LIKE)]
        for number, (model, like) in enumerate(product(timed, args.like or LIKE)):
            met.append(compare_latency(program, model, like, args.rounds, Path(scratch, str(number))))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
