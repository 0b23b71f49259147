"""The layer to blame, and the way to mend it."""

import json
import shlex
import shutil

import numpy as np
import pytest

from orchestrator.analysis.blame import advise
from tests.support.command import QUICK

NET = """
import torch
from torch import nn


def outlier():
    "In floats, the next layer undoes it."
    layers = [nn.Linear(32, 32, bias=False) for _ in range(20)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight)
    layers[7].weight.data[0] *= 60
    layers[8].weight.data[:, 0] /= 60
    return nn.Sequential(*layers), torch.randn(1, 32)


def miscompiled():
    "The backend is made to compute tanh for a sigmoid."
    from executorch.backends.xnnpack.operators import op_sigmoid, op_tanh

    op_sigmoid.XNNSigmoid = op_tanh.XNNTanh
    first = nn.Sequential(nn.Linear(32, 32), nn.ReLU(inplace=True), nn.Linear(32, 32))
    return nn.Sequential(first, nn.Sigmoid(), nn.Linear(32, 10, bias=False)), torch.randn(1, 32)
"""


@pytest.fixture(autouse=True)
def net(tmp_path):
    (tmp_path / "net.py").write_text(NET)
    inputs = np.random.default_rng(0).standard_normal((390, 32), np.float32)
    np.savez(tmp_path / "samples.npz", inputs[:300])
    np.savez(tmp_path / "calibration.npz", inputs[290:])


def test_a_planted_outlier_is_named_first_and_the_advice_mends_it(orchestrate, measure, tmp_path):
    given = ["net.py:outlier", "--precision=int8", "--samples=samples.npz", "--calibration=calibration.npz"]
    told = orchestrate(*given, *QUICK, "--passes=timing,trace", "--min-sqnr=0", "--out=run").stdout
    (result,) = json.loads((tmp_path / "run/result.json").read_text())["results"]
    quality = result["quality"]
    worst, *others = quality["by_module"]
    assert (worst["module"], len(others)) == ("7", 19)
    assert worst["ms"] > 0
    assert worst["sqnr_db"] == pytest.approx(quality["sqnr_db"], abs=2)
    assert max(one["harm"] for one in others if one["module"] != "8") < 0.05  # they inherit nothing
    assert "first_difference" not in quality
    assert "10 of the 300 samples are also in --calibration" in " ".join(told.split())
    assert quality["advice"]["flag"] == "--keep 7=fp32 --keep 8=fp32"
    assert quality["advice"]["flag"] in told

    (mended,) = measure(*given, *shlex.split(quality["advice"]["flag"]))["results"]
    assert quality["agreement"] < 0.75 < 0.85 < mended["quality"]["agreement"]
    assert mended["quality"]["advice"]["flag"] is None


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_the_first_layer_that_the_backend_gets_wrong_is_named(measure, tmp_path, precision):
    given = ["net.py:miscompiled", "--precision", precision, "--samples=samples.npz", "--out=run"]
    (result,) = measure(*given, "--calibration=calibration.npz", status=1)["results"]
    found = result["quality"]["first_difference"]
    assert (found["module"], found["after"]) == ("1", "0.2")
    assert result["quality"]["advice"] is None
    assert not list(tmp_path.glob("run/cases/*/raw/layers*"))


def test_a_resumed_run_lays_out_the_samples_that_the_cache_has_lost(orchestrate, measure, zoo, tmp_path):
    model = zoo("sorter_spoilt")
    samples = {name: array[:37] for name, array in np.load(model.with_name("samples.npz")).items()}
    np.savez(tmp_path / "few.npz", **samples)
    (whole,) = measure(model, "--samples", "few.npz", "--out", "run")["results"]
    plan = json.loads((tmp_path / "run/plan.json").read_text())
    lost = plan["cases"][0]["files"]["samples.labels"]
    lost["path"] = str(tmp_path / f"{lost['sha256']}.bin")
    (tmp_path / "run/plan.json").write_text(json.dumps(plan))
    shutil.rmtree(tmp_path / "run/cases")
    (tmp_path / "run/result.json").unlink()
    (resumed,) = json.loads(orchestrate("--resume", "run", "--json").stdout)["results"]
    assert resumed["quality"] == whole["quality"]


def test_the_advice_weighs_quality_against_the_devices_times():
    remedies = [
        {"modules": ["big"], "precision": "fp32", "left": 0.4},
        {"modules": ["a head"], "precision": "fp32", "left": 0.6},
    ]
    diagnosis = {
        "measure": "noise",
        "whole": 1.0,
        "work": {"big": 0.05, "a head": 0.01},
        "remedies": remedies,
    }
    assert advise(diagnosis, {})["flag"] == "--keep big=fp32"
    assert advise(diagnosis, {"big": 0.5, "a head": 0.01})["flag"] == "--keep 'a head=fp32'"
    assert advise(diagnosis, {"big": 0.6, "a head": 0.4})["flag"] is None


def test_a_keep_that_cannot_work_is_refused(orchestrate):
    for keep, message in (
        ("7", "is not PATTERN=PRECISION"),
        ("7=fp16", "Give fp32"),
        ("x=fp32", "no module"),
    ):
        assert message in orchestrate("net.py:outlier", "--precision=int8", "--keep", keep, status=2).stderr
