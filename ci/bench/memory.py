"""The memory pass against its targets: ExecuTorch's plan, heaptrack, the explained peak, a million events.

The first run exports ResNet-50 and MiniLM into .cache/models, which takes a minute or two.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ORCHESTRATE, ROOT, report, timed

from tests.support.memory.runners import build_probe_kernel, heaptrack_peak, wrapped_runner
from tests.support.memory.upstream import both_plans
from tests.support.zoo import model_path

REAL_MODELS = {"resnet50": "hf:microsoft/resnet-50", "minilm": "hf:sentence-transformers/all-MiniLM-L6-v2"}
PLAN_MODELS = ("plan_branchy", "plan_delegated", "plan_stateful", "plan_dynamic")
ANALYSE = """
import sys, pathlib
from orchestrator.pipeline.documents import analyse
from orchestrator.runfolder import RunFolder
assert analyse(RunFolder.open(pathlib.Path(sys.argv[1])))["results"][0]["status"] == "ok"
"""


def measure(model, out, *flags):
    command = [*ORCHESTRATE, model, "--passes", "memory", "--json", "--out", out, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return json.loads(done.stdout)["results"][0]


def exported(name, folder):
    path = folder / f"{name}.pte"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([*ORCHESTRATE, "export", REAL_MODELS[name], "-o", path], check=True)
    return path


def plans(scratch):
    for name in PLAN_MODELS:
        result = measure(model_path(name), scratch / name)
        ours, upstream = both_plans(scratch / name / result["artifacts"]["memory_plan"], model_path(name))
        what = f"{name}: of {len(upstream)} (tensor, step) pairs in ExecuTorch's plan, those that differ"
        yield report(what, len(ours ^ upstream), at_most=0, unit="")


def real_model(model, scratch):
    for mode in ("read", "mmap"):
        result = measure(model, scratch / f"{model.stem}-{mode}", "--load-mode", mode)
        memory, peak = result["memory"], result["memory"]["rss_peak"]
        parts = ", ".join(
            f"{name} {size / 1e6:.1f}" for name, size in peak["categories"].items() if size >= 1e5
        )
        print(f"       {model.stem}, {mode}: RSS grew by {peak['growth_bytes'] / 1e6:.1f} MB ({parts})")
        what = f"{model.stem}, {mode}: growth of peak RSS that named categories explain"
        yield report(what, 100 * peak["explained_fraction"], at_least=95, unit="%")
        if mode == "read":
            ours = memory["peak_heap_bytes"]
            theirs = heaptrack_peak(model, result["threads"], scratch / f"{model.stem}-heaptrack")
            what = f"{model.stem}: peak heap, {ours / 1e6:.2f} MB, off heaptrack's {theirs / 1e6:.2f} MB by"
            yield report(what, 100 * abs(ours / theirs - 1), at_most=2, unit="%")


def analysis_cost(what, run, events):
    """A whole process: starting Python, the analysis, and writing every file, the Chrome trace included."""
    if events < 1_000_000:
        sys.exit(f"{what}: only {events:,} events")
    seconds, peak_bytes = min(timed([sys.executable, "-c", ANALYSE, run]) for _ in range(3))
    yield report(f"{events:,} events, {what}: time to analyse", seconds, at_most=5, unit=" s")
    yield report(f"{events:,} events, {what}: memory to analyse", peak_bytes / 1e6, at_most=300, unit=" MB")


def million_events(scratch):
    kernel = build_probe_kernel(scratch)
    runner = wrapped_runner(scratch / "runner", LD_PRELOAD=kernel, PROBE="churn", PROBE_BLOCKS=100_000)
    result = measure(model_path("probe"), scratch / "churn", "--runner", runner, "--memory-events", "1900000")
    yield from analysis_cost("heap blocks", scratch / "churn", result["memory"]["events"])
    result = measure(model_path("long_loop"), scratch / "loop")
    yield from analysis_cost("calls and tensors", scratch / "loop", result["memory"]["events"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", type=Path, default=ROOT / ".cache/models", help="holds resnet50.pte and minilm.pte"
    )
    models = parser.parse_args().models.absolute()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        met = list(plans(scratch))
        for model in REAL_MODELS:
            met += real_model(exported(model, models), scratch)
        met += million_events(scratch)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
