"""What the trace pass costs, and how fast `orchestrate trace` converts, beside ExecuTorch's own tools."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ORCHESTRATE, ROOT, median_ratio, report, timed

from device_agents.build.sdk import fetch_sdk
from device_agents.build.tools import host_arch, host_system
from device_agents.contract import Monitor
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from tests.support.zoo import model_path

EVENTS = 100_000
HOOK_SOURCES = ("xnnpack/hooks.cpp", "xnnpack/graph.cpp", "core/json.cpp", "os/process_linux.cpp")
INSPECT = "import sys; from executorch.devtools import Inspector; Inspector(etdump_path=sys.argv[1])"
QUIET = {"stderr": subprocess.DEVNULL}


def build_stock_tracer(folder):
    sdk = fetch_sdk(DEFAULT_EXECUTORCH, host_system(), host_arch(), Monitor())
    sources, program = ROOT / "device_agents/runner/src", folder / "stock_tracer"
    parts = ("", "_etdump", "_threadpool", "_kernels_optimized", "_backend_xnnpack")
    command = [
        *(os.environ.get("CXX", "c++"), "-O2", "-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{sources}"),
        *("-DC10_USING_CUSTOM_GENERATED_MACROS", "-DET_EVENT_TRACER_ENABLED", f"-isystem{sdk}/include"),
        f"-isystem{sdk}/include/executorch/runtime/core/portable_type/c10",
        *(
            "-rdynamic",
            "-DPTEBENCH_HAS_TRACER",
            "-DPTEBENCH_INTERPOSE_XNNPACK",
            *(sources / name for name in HOOK_SOURCES),
        ),
        *(ROOT / "ci/bench/stock_tracer.cpp", sources / "tracing/attach_tracer.cpp", "-o", program),
        *(f"-L{sdk}/lib", f"-Wl,--no-as-needed,-rpath,{sdk}/lib", *(f"-lexecutorch{part}" for part in parts)),
    ]
    subprocess.run(command, check=True)
    return program


def traced(model, out):
    command = [*ORCHESTRATE, model, "--passes", "trace", "--threads", "1", "--json", "--out", out]
    return json.loads(subprocess.check_output(command, **QUIET))["results"][0]


def tracing_cost(model, stock_tracer, folder):
    results, references = [], []
    for round_number in range(5):
        results.append(traced(model, folder / f"run-{round_number}"))
        references.append(subprocess.check_output([stock_tracer, model, "cost"], **QUIET).split())
    stock, empty = (statistics.median(map(float, column)) for column in zip(*references, strict=True))
    profile = results[0]["profile"]
    print(f"{len(profile['operators'])} calls in {profile['inference_ms']:.2f} ms, on one thread")
    print(f"ETDumpGen slows them {stock:.3f}x, and a tracer that records nothing {empty:.3f}x")
    overhead = statistics.median(result["trace_overhead"] for result in results)
    [call] = traced(model_path("twenty_layers_even"), folder / "layers")["profile"]["operators"]
    rest = 100 * call["self_ms"] / call["total_ms"]
    return [
        report("slowdown under the trace pass", overhead, at_most=1.05),
        report(f"unattributed in a call of {len(call['children'])} operators", rest, at_most=3, unit="%"),
    ]


def conversion(model, stock_tracer, folder):
    def record(inferences):
        path = folder / f"{inferences}.etdump"
        subprocess.run([stock_tracer, model, "dump", str(inferences), path], check=True, **QUIET)
        return path

    def convert(path):
        return timed([*ORCHESTRATE, "trace", path, "-o", folder / "trace.json"], **QUIET)

    convert(record(1))
    per_inference = (folder / "trace.json").read_text().count('"ph":"X"')
    inferences = round(EVENTS / per_inference)
    usual, tenfold = record(inferences), record(10 * inferences)

    # Ours runs on both sides of each of Inspector's runs, which are long enough for the machine to drift.
    ours, theirs = [convert(usual) for _ in range(3)], []
    for _ in range(2):
        theirs.append(timed([sys.executable, "-c", INSPECT, usual], **QUIET))
        ours += [convert(usual) for _ in range(3)]
    our_seconds, their_seconds = (statistics.median(run[0] for run in runs) for runs in (ours, theirs))
    print(f"{inferences * per_inference:,} events of ETDumpGen, in {usual.stat().st_size / 1e6:.1f} MB")
    print(f"orchestrate trace takes {our_seconds:.2f} s")
    print(f"Inspector takes {their_seconds:.1f} s and {theirs[0][1] / 1e6:.0f} MB")
    growth = median_ratio(lambda: convert(tenfold)[0], lambda: convert(usual)[0], 3)
    return [
        report("conversion's speed against Inspector", their_seconds / our_seconds, at_least=20),
        report("conversion's peak memory", max(run[1] for run in ours) / 1e6, at_most=150, unit=" MB"),
        report("time for ten times the events", growth, at_most=12),
    ]


def main():
    model = model_path("small_calls")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stock_tracer = build_stock_tracer(folder)
        met = [*tracing_cost(model, stock_tracer, folder), *conversion(model, stock_tracer, folder)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
