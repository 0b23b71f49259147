"""The user's inputs and bundled programs, through the real runner."""

import json

import numpy as np
import pytest

from device_agents.errors import UsageError
from orchestrator.formats.pte import read_program
from orchestrator.plan.request import Request


@pytest.fixture
def measure(orchestrate):
    def run(*args, status=0, passes="timing"):
        done = orchestrate(
            *args, "--passes", passes, "--launches", 1, "--iterations", 3, "--json", status=status
        )
        return json.loads(done.stdout)["results"][0]

    return run


@pytest.fixture
def mlp(zoo):
    model = zoo("mlp")
    return model, np.load(model.with_name("input.npy")), np.load(model.with_name("output.npy"))


def test_the_users_tensor_reaches_the_model_whatever_its_layout(measure, mlp, tmp_path):
    model, example, expected = mlp
    np.savez(tmp_path / "in.npz", x=np.asfortranarray(example.astype(">f8")), output=expected)
    correctness = measure(model, "--inputs", "in.npz")["correctness"]
    assert (correctness["status"], correctness["inputs"]) == ("passed", "user")
    assert correctness["max_abs_error"] < 1e-5


@pytest.mark.parametrize("passes", ["timing", "trace"])
def test_a_mismatch_fails_however_fast(measure, mlp, tmp_path, passes):
    model, example, expected = mlp
    np.savez(tmp_path / "in.npz", example, output_0=expected + 0.25)
    result = measure(model, "--inputs", "in.npz", status=1, passes=passes)
    assert "do not match the reference" in result["error"]
    assert result["correctness"]["max_abs_error"] == pytest.approx(0.25, abs=1e-4)


def test_inputs_without_a_reference_are_unchecked(measure, mlp):
    result = measure(mlp[0], "--inputs", mlp[0].with_name("input.npy"))
    assert result["correctness"]["status"] == "unchecked"
    assert "no reference" in result["unmeasured"]["correctness"]


def test_a_dynamic_shape_below_its_bound(measure, zoo, tmp_path):
    rows = np.arange(6.0).reshape(2, 3)
    np.savez(tmp_path / "in.npz", rows, output=rows * 2)
    assert measure(zoo("doubled_rows"), "--inputs", "in.npz")["correctness"]["max_abs_error"] == 0


def test_numbered_inputs_skip_the_arguments_that_export_fixed(measure, zoo, tmp_path):
    values, indices = np.array([1, 2, 3, 4.5]), np.array([7, 8])
    np.savez(tmp_path / "in.npz", input_1=indices, input_0=values, output_1=indices + 1, output_0=values * 2)
    assert measure(zoo("mixed_dtypes"), "--inputs", "in.npz")["correctness"]["max_abs_error"] == 0


def test_a_bundled_program_brings_its_own_test_case(measure, zoo):
    right, wrong = (zoo("bundled").with_name(f"{name}.bpte") for name in ("bundled", "wrong"))
    correctness = measure(right)["correctness"]
    assert (correctness["status"], correctness["inputs"]) == ("passed", "bundled")
    assert measure(zoo("bundled"), "--inputs", wrong, status=1)["correctness"]["status"] == "failed"
    assert measure(wrong, "--atol", 1.01)["correctness"]["status"] == "passed"


def test_a_cut_off_bundle(zoo, tmp_path):
    content = zoo("bundled").with_suffix(".bpte").read_bytes()
    (tmp_path / "cut.bpte").write_bytes(content[: len(content) // 2])
    with pytest.raises(UsageError, match="cut off or damaged"):
        Request([str(tmp_path / "cut.bpte")], {}).plan([])


def test_nan_and_infinity_are_flagged(measure, zoo):
    [warning] = [one for one in measure(zoo("non_finite"))["warnings"] if one["code"] == "non_finite_outputs"]
    assert "6 NaN and 6 infinite" in warning["message"]


@pytest.mark.parametrize(
    ("model", "arrays", "message"),
    [
        ("mlp", [np.zeros((32, 4))], r"has shape \[32, 4\]. `forward` takes float32\[4, 32\]"),
        ("mlp", [np.zeros((2, 32))], "has shape"),
        ("mlp", [np.zeros((4, 32), np.uint8)], "is uint8"),
        ("mlp", [np.full((4, 32), 1e300)], "float32 cannot hold"),
        ("mlp", [np.zeros((4, 32))] * 2, "holds 2 inputs, not 1"),
        ("mlp", [np.array([{}])], "more than numbers"),
        ("mlp", [np.array(["text"])], "not an array of numbers"),
        ("doubled_rows", [np.zeros((9, 3))], "has shape"),
        ("mixed_dtypes", [np.zeros(4), np.array([0, 2**40])], "int32 cannot hold"),
    ],
)
def test_inputs_that_do_not_fit_are_refused_in_the_plan(zoo, tmp_path, model, arrays, message):
    np.savez(tmp_path / "in.npz", *arrays)
    with pytest.raises(UsageError, match=message):
        Request([str(zoo(model))], {"inputs": str(tmp_path / "in.npz")}).plan([])


@pytest.mark.parametrize("content", [b"", b"1,2,3", b"PK\x03\x04cut", b"\x93NUMPY\x01\x00\x76\x00{'descr'"])
def test_a_file_that_holds_no_arrays(zoo, tmp_path, content):
    (tmp_path / "in.npy").write_bytes(content)
    with pytest.raises(UsageError, match=r"numpy\.save"):
        Request([str(zoo("mlp"))], {"inputs": str(tmp_path / "in.npy")}).plan([])


def test_a_dynamic_model_takes_each_shape_without_a_new_export(orchestrate, zoo, tmp_path):
    [rows, columns] = read_program(zoo("dynamic_rows")).methods["forward"].tensor(0).shape
    (tmp_path / "suite.yaml").write_text(
        f"models: [{zoo('dynamic_rows')}]\nshapes: [2x{columns}, 3X{columns}]"
    )
    flags = ("--passes=timing", "--launches=1", "--iterations=2", "--json")
    results = json.loads(orchestrate(*flags).stdout)["results"]
    assert [(one["variant"]["shape"], one["inputs"]) for one in results] == [
        (f"{count}x{columns}", [{"dtype": "float32", "shape": [count, columns], "source": "generated"}])
        for count in (2, 3)
    ]
    assert f"it takes up to {rows}x{columns}" in orchestrate(f"--shape={rows + 1}x{columns}", status=2).stderr
