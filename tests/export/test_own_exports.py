"""Programs that a function lowered itself, ETRecords beside bare files, and dynamic dimensions."""

import json
import re
import shutil

import numpy as np
import pytest

from orchestrator.formats.recorded_weights import holds_weights_of
from tests.support.command import QUICK
from tests.support.export_fixtures import checkpoints, metadata, report
from tests.support.generating import results
from tests.support.synthetic_launches import codes

NETS = """
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn

class Refused(nn.Linear):
    def forward(self, x):
        return torch.add(super().forward(x).erf(), x, alpha=2)

def lowered(model, x):
    program = torch.export.export(model.eval(), (x,))
    return to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch()

def own():
    return lowered(nn.Sequential(Refused(8, 8), nn.Linear(8, 4)), torch.randn(2, 8))

def tanh_gelu():
    model = nn.Sequential(nn.Linear(32, 64), nn.GELU(approximate="tanh"), nn.Linear(64, 32))
    nn.init.constant_(model[0].bias, -2)
    return model, torch.randn(4, 32)

def own_tanh_gelu():
    return lowered(*tanh_gelu())

class Respelt(nn.Module):
    def forward(self, x):
        x = nn.functional.avg_pool2d(nn.functional.elu(x, 0.5), 3, 1, 1)
        return (x.softmax(1) + x**4 + x * 0.5 * (1.0 + torch.erf(x / 2**0.5))).mean((2, 3))

class Masked(nn.Module):
    def forward(self, x, seen, bias):
        attend = nn.functional.scaled_dot_product_attention
        return attend(x, x * 2.0, x + 1.0, seen) + attend(x, x, x * 3.0, bias)

def masked():
    seen = torch.ones(1, 1, 5, 5, dtype=torch.bool).tril(-1)  # the first row sees nothing
    return Masked(), (torch.randn(1, 2, 5, 8), seen, torch.randn(5, 5).masked_fill(~seen[0, 0], -torch.inf))

def respelt():
    return Respelt(), torch.randn(1, 4, 6, 6)
"""
TRACE = ("--passes=timing,trace", "--launches=1", "--iterations=3", "--threads=1")


@pytest.fixture(scope="module")
def exports(exports_of):
    return exports_of(
        {"nets.py": NETS, **checkpoints("bounded_programs", "long.pt2", "eights.pt2", "rows.npz")}
    )


def test_a_functions_own_program_gets_names_reasons_and_the_check(exports, orchestrate):
    work = exports["nets.py:own xnnpack fp32"]
    assert metadata(work)["own_lowering"]
    [result] = results(orchestrate(work / "model.pte", *TRACE, "--json"))
    profile = result["profile"]
    assert result["correctness"]["status"] == "passed"
    assert {"0", "1"} <= {row["module"] for row in profile["by_module"]}
    assert {(one["torch_op"], one["module"], *one["refusals"]) for one in profile["fallback_causes"]} == {
        ("erf", "0", "XNNPACK has no such operator"),
        ("add", "0", "Add node doesn't support alpha != 1"),
    }
    assert "lowers the model itself" in report(exports["nets.py:own xnnpack int8"])["error"]


def test_a_functions_own_program_gets_quality(exports):
    work = exports.of(exports.request("nets.py:own xnnpack fp32"), task=("eager_samples", "rows.npz"))
    assert "error" not in report(work)
    prepared = np.load(work / "samples.npz")
    assert prepared["output"].shape == (len(prepared["input"]), 4)


@pytest.mark.parametrize(("function", "status"), [("tanh_gelu", 0), ("own_tanh_gelu", 1), ("respelt", 0)])
def test_the_export_computes_the_models_own_function(exports, orchestrate, function, status):
    """XNNPACK's lowering drops `approximate`, so the check must fail where that lowering is the user's."""
    work = exports[f"nets.py:{function} xnnpack fp32"]
    [result] = results(orchestrate(work / "model.pte", *QUICK, "--json", status=status))
    assert (result["correctness"]["sqnr_db"] > 100) == (status == 0)
    assert not {name for name in metadata(work)["undelegated"] if "view" not in name}


def test_masked_attention_is_written_out_and_keeps_a_row_that_sees_nothing(exports, orchestrate):
    work = exports["nets.py:masked xnnpack fp32"]
    assert metadata(work)["recipe"]["attention"] == "matrix products"
    [result] = results(orchestrate(work / "model.pte", *QUICK, "--json"))
    assert result["correctness"]["sqnr_db"] > 100


@pytest.mark.parametrize(
    ("name", "shape", "said"),
    [
        ("long", "1x4", "dimension 1 of `x` must be at least 16"),
        ("eights", "1x20", "dimension 1 of `x` must be a multiple of 8"),
        ("long", "1x16", None),
        ("eights", "1x40", None),
    ],
)
def test_a_shape_keeps_to_the_programs_dimensions(exports, orchestrate, name, shape, said):
    work = exports[f"{name}.pt2 xnnpack fp32"]
    assert metadata(work)["input_dimensions"]
    done = orchestrate(work / "model.pte", *QUICK, f"--shape={shape}", status=2 if said else 0)
    assert (said or f"[{shape.replace('x', ',')}]") in " ".join((done.stderr + done.stdout).split())


def test_a_run_at_dynamic_bounds_says_so_before_it_measures(orchestrate, zoo):
    first = orchestrate(zoo("doubled_rows"), *QUICK).stderr.splitlines()[0]
    assert first == "doubled_rows is timed at its dynamic dimensions' bounds, 8x3; --shape gives another size"
    assert "bounds" not in orchestrate(zoo("doubled_rows"), *QUICK, "--shape=2x3").stderr


def test_a_bare_file_is_told_in_one_line_how_to_get_names(orchestrate, zoo):
    said = orchestrate(zoo("mlp"), "--launches=1", "--iterations=3", "--threads=1").stdout.splitlines()
    assert 'For names: generate_etrecord=True, then get_etrecord().save("NAME.etrecord")' in said


@pytest.mark.parametrize("kind", ["linear", "fused", "portable"])
def test_an_etrecord_is_known_by_its_weights(zoo, kind):
    own, twin = (zoo("twins").with_name(f"{kind}_{side}.pte") for side in ("own", "twin"))
    assert holds_weights_of(own.with_suffix(".etrecord"), own)
    assert not holds_weights_of(twin.with_suffix(".etrecord"), own)


@pytest.mark.parametrize(
    ("record", "said"),
    [("linear_twin", "has other weights"), ("late", "after lowering.*generate_etrecord=True")],
)
def test_an_etrecord_that_would_lend_wrong_names_is_refused(orchestrate, zoo, tmp_path, record, said):
    shutil.copy(zoo("twins").with_name("linear_own.pte"), tmp_path / "net.pte")
    shutil.copy(zoo("twins").with_name(f"{record}.etrecord"), tmp_path / "net.etrecord")
    [result] = results(orchestrate("net.pte", *TRACE, "--json"))
    assert "etrecord_unusable" in codes(result) and re.search(said, json.dumps(result["warnings"]))
    assert result["profile"]["by_module"] == []
