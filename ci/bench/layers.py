"""Modules and FLOPs of two real models against PyTorch's, and how long `inspect` takes on a large file."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ORCHESTRATE, report, timed

from orchestrator.readings.work import is_product
from tests.support.zoo import model_path

MODELS = ("microsoft/resnet-50", "sentence-transformers/all-MiniLM-L6-v2")


def pytorch_flops(name):
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    from orchestrator.export.request import ExportRequest, Source
    from orchestrator.export.worker.hugging_face import from_hugging_face

    example, _ = from_hugging_face(ExportRequest(Source.parse(f"hf:{name}", Path.cwd())))
    # PyTorch has no count for its fused attention on the CPU.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        example.module(*example.args, **example.kwargs)
    return counter.get_total_flops()


def whole_profile(name, quantize, folder):
    model, out = folder / "model.pte", folder / f"{Path(name).name}-{quantize}"
    timed([*ORCHESTRATE, "export", f"hf:{name}", "--quantize", quantize, "-o", model])
    command = [*ORCHESTRATE, model, "--passes", "trace", "--threads", "1", "--json", "--out", out]
    [result] = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))["results"]
    return json.loads((out / result["artifacts"]["operators"]).read_bytes())


def main():
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in MODELS:
            expected = pytorch_flops(name)
            for quantize, precision in (("none", "fp32"), ("int8", "int8")):
                profile, what = whole_profile(name, quantize, Path(scratch)), f"{name}, {precision}"
                rows = [one for call in profile["operators"] for one in call["children"] or [call]]
                named = sum(row["share"] for row in rows if row["module"] is not None)
                flops = sum(row["flops"] * row["calls"] for row in rows if is_product(row["name"]))
                met.append(report(f"time with a module, {what}", 100 * named, at_least=95, unit="%"))
                met.append(
                    report(f"FLOPs against PyTorch's, {what}", flops / expected, at_least=0.98, at_most=1.02)
                )
    large = model_path("gigabyte")
    seconds = min(timed([*ORCHESTRATE, "inspect", large])[0] for _ in range(3))
    met.append(report(f"inspect of {large.stat().st_size / 1e9:.2f} GB", seconds, at_most=1, unit=" s"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
