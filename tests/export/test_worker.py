"""Each form of spec, backend and precision, exported for real."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from orchestrator.export.exporter import REPORT, REQUEST
from orchestrator.export.request import ExportRequest, Source
from orchestrator.formats.pte import check_program

pytestmark = pytest.mark.xdist_group("export_worker")

NETS = """
import torch
from safetensors.torch import load_file
from torch import nn

def linear():
    return nn.Linear(8, 4), torch.randn(2, 8)

class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", load_file("text/model.safetensors")["embeddings.LayerNorm.weight"])

    def forward(self, x, count, *, offset):
        x.add_(1)
        self.total.add_(1)
        return {"sum": x * count + self.total, "best": offset.argmax()}

def stateful():
    return Stateful(), (torch.randn(16), 3), {"offset": torch.randn(5)}

class Branching(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x

def branching():
    return Branching(), (torch.randn(2),)

def bad_shape():
    return nn.Linear(8, 4), (torch.randn(2, 7),)

def no_inputs():
    return nn.ReLU()

class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(8, 8)
        self.register_buffer("keys", torch.zeros(4, 8))

    def forward(self, x, position):
        earlier = self.keys.sum(0)
        self.keys.index_copy_(0, position, self.project(x))
        return self.keys - earlier

def cached():
    return Cached(), (torch.randn(1, 8), torch.tensor([2]))

def vocoder():
    features = nn.Linear(4, 1)(torch.randn(1, 2, 4)).expand(1, 2, 8)
    return nn.utils.weight_norm(nn.Conv1d(2, 2, 3)), features
"""
# One process for all, since importing torch and XNNPACK's first lowering are the slow parts.
WORKER = """
import os, pathlib, sys
from orchestrator.export.worker.__main__ import main
os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
for folder in sys.argv[1:]:
    main(pathlib.Path(folder))
os._exit(0)
"""
RUN_HERE = [
    "nets.py:stateful portable fp32",
    "package.nets:linear xnnpack fp16",
    "rows.pt2 xnnpack fp32",
    "hf:image xnnpack int8",
    "hf:text xnnpack int8",
    "nets.py:cached xnnpack int8",
    "nets.py:vocoder portable fp32",
]
OTHER_PLATFORMS = {
    "nets.py:linear vulkan fp16": "VulkanBackend",
    "nets.py:linear coreml fp16": "CoreMLBackend",
}
FAILURES = {
    "nets.py:branching xnnpack fp32": r"torch.export failed at .*nets.py:24: .*data-dependent",
    "nets.py:bad_shape xnnpack fp32": "eager PyTorch failed: .*cannot be multiplied",
    "nets.py:no_inputs xnnpack fp32": r"no_inputs\(\) returned ReLU",
    "nets.py:linaer xnnpack fp32": "Did you mean `linear`",
    "absent.nets:linear xnnpack fp32": "No module named 'absent'",
}


@pytest.fixture(scope="module")
def exports(tmp_path_factory, zoo):
    folder = tmp_path_factory.mktemp("exports")
    (folder / "package").mkdir()
    for name in ("nets.py", "package/nets.py"):
        (folder / name).write_text(NETS)
    shutil.copy(zoo("doubled_rows").with_suffix(".pt2"), folder / "rows.pt2")
    for name in ("image", "text"):
        shutil.copytree(zoo("hub_folders").with_name(name), folder / name)
    works = {case: folder / str(index) for index, case in enumerate([*RUN_HERE, *OTHER_PLATFORMS, *FAILURES])}
    for case, work in works.items():
        spec, backend, precision = case.split()
        request = ExportRequest.in_precision(Source.parse(spec, folder), backend, precision)
        work.mkdir()
        (work / REQUEST).write_text(json.dumps(asdict(request)))
    command = [sys.executable, "-c", WORKER, *works.values()]
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2]), "HF_HUB_OFFLINE": "1"}
    subprocess.run(command, cwd=folder, env=env, check=True)
    return works


def report(work):
    return json.loads((work / REPORT).read_text())


@pytest.mark.parametrize("case", RUN_HERE)
def test_the_export_gives_eager_pytorchs_outputs(case, exports, orchestrate):
    assert "error" not in report(exports[case])
    flags = ("--passes", "timing", "--launches", 1, "--iterations", 3, "--json")
    [result] = json.loads(orchestrate(exports[case] / "model.pte", *flags).stdout)["results"]
    _, backend, precision = case.split()
    export, correctness = result["export"], result["correctness"]
    assert (export["backend"], export["quantization"] or export["dtype"]) == (backend, precision)
    assert (export["delegated_share"] > 0) == (backend == "xnnpack")
    assert (correctness["status"], correctness["inputs"]) == ("passed", "export")
    assert (correctness["max_abs_error"] > 1e-5) == (precision != "fp32")


def test_transformers_are_quantized_dynamically(exports):
    metadata = [exports[f"hf:{name} xnnpack int8"] / "model.export.json" for name in ("image", "text")]
    assert [json.loads(path.read_text())["quantization_scheme"] for path in metadata] == ["static", "dynamic"]


@pytest.mark.parametrize(("case", "backend"), OTHER_PLATFORMS.items())
def test_backends_of_other_platforms(case, backend, exports):
    assert "error" not in report(exports[case])
    assert check_program(exports[case] / "model.pte").backends == (backend,)


def test_the_files_that_a_model_came_from_are_noted(exports):
    assert {"nets.py", "text/model.safetensors"} <= report(exports[RUN_HERE[0]])["read"].keys()
    assert "package/nets.py" in report(exports[RUN_HERE[1]])["read"]
    assert set(report(exports["hf:text xnnpack int8"])["read"]) == {
        "text/config.json",
        "text/model.safetensors",
    }


@pytest.mark.parametrize(("case", "cause"), FAILURES.items())
def test_a_failure_names_its_real_cause(case, cause, exports):
    assert re.search(cause, " ".join(report(exports[case]).values()))
