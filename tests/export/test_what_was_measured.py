"""Results say which inputs they had, and arrays reach the arguments that they were meant for."""

import json
from pathlib import Path

import numpy as np
import pytest

from device_agents.errors import UsageError
from orchestrator.demo import DEMO_MODEL
from orchestrator.formats.binding import bind
from orchestrator.formats.pte import read_program
from tests.support.command import QUICK
from tests.support.synthetic_launches import analysed, case, codes, steady


def test_generated_inputs_are_described_and_warned_of_in_one_line(orchestrate, tmp_path):
    said = orchestrate(DEMO_MODEL, *QUICK, "--out=run").stdout.splitlines()
    assert "  Inputs: float32[1,3,96,96], generated" in said
    assert "Warning: The inputs were generated. Give real ones with --inputs." in said
    assert not [line for line in said if "XNNPACK" in line]
    np.save(tmp_path / "real.npy", np.ones((1, 3, 96, 96)))
    [result] = json.loads(orchestrate(DEMO_MODEL, *QUICK, "--inputs=real.npy", "--json").stdout)["results"]
    assert result["inputs"] == [{"dtype": "float32", "shape": [1, 3, 96, 96], "source": "user"}]
    assert "generated_inputs" not in codes(result)
    assert (result["xnnpack_timing"], result["caveats"]) == ("off", [])


def test_ab_and_compare_lead_with_unlike_shapes(orchestrate, tmp_path):
    base, new = (
        (case(build=str(size)), steady(1, inputs=[{"dtype": "float32", "shape": [1, 3, size, size]}]))
        for size in (64, 96)
    )
    assert codes(analysed(tmp_path / "ab", base, new, paired=True)["comparisons"][0]) == ["unlike_shapes"]
    analysed(tmp_path / "base", base)
    analysed(tmp_path / "new", new)
    for words in (("report", "ab"), ("compare", "base", "new")):
        assert "[1,3,64,64] -> [1,3,96,96]" in " ".join(orchestrate(*words).stdout.split("\n\n")[0].split())
    assert "[1,3,96,96" in orchestrate("compare", "base", "new", "--markdown").stdout.split("\n\n")[1]


@pytest.mark.parametrize(
    ("keys", "names", "bound"),
    [
        ("x arr_0", "", "arr_0 x"),
        ("x arr_0", "state x", "arr_0 x"),
        ("mask x arr_0", "state x mask", "arr_0 x mask"),
        ("x state", "state x", "state x"),
        ("x state", "", "x state"),
        ("image", "x", "image"),
        ("input_1 input_0", "a b", "input_0 input_1"),
        ("arg1 arg0", "arg1 arg0", "arg1 arg0"),
        ("state arr_0", "state x", "both by position and by name"),
        ("x hidden", "state x", "Cannot tell which"),
        ("mask x arr_0", "", "Cannot tell which"),
        ("input_0 arr_0", "", "the same number"),
    ],
)
def test_arrays_are_bound_as_a_call_would_bind_them(keys, names, bound):
    try:
        assert bind(Path("in.npz"), keys.split(), names.split()) == bound.split()
    except UsageError as error:
        assert bound in error.message


def test_written_back_inputs_are_read_from_the_program(zoo):
    models = ("mutated_unplanned_input", "mlp")
    assert [read_program(zoo(name)).methods["forward"].written_inputs for name in models] == [1, 0]


def test_a_hand_exported_model_that_writes_to_its_input_passes_its_check(orchestrate, samples):
    model, inputs = (samples.parent / f"cases/in_place_relu.{suffix}" for suffix in ("pte", "npz"))
    [result] = json.loads(orchestrate(model, *QUICK, "--inputs", inputs, "--json").stdout)["results"]
    assert result["correctness"]["status"] == "passed"


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ("cases/inline_constants.pte", "too old"),
        ("samples/programs/ModuleLinear-no-constant-segment.pte", "too old"),
        ("samples/programs/linear.pte", "too old"),
        ("cases/dynamic_int.pte", "Input 1 of `forward`"),
    ],
)
def test_what_the_runtime_would_refuse_is_refused_before_any_device(
    orchestrate, samples, tmp_path, model, said
):
    error = orchestrate(samples.parent / model, status=2).stderr
    assert said in error and "Export it again" in error
    assert "damaged" not in error and "--inputs" not in error
    assert not (tmp_path / "runs").exists()


def test_state_that_overflows_before_the_timed_inferences_is_warned_of(orchestrate, samples, tmp_path):
    document = analysed(tmp_path / "run", (case(), steady(1, timed_outputs={"nan": 0, "inf": 3})))
    assert codes(document["results"][0]) == ["non_finite_outputs"]
    done = orchestrate(samples.parent / "cases/overflowing_state.pte", *QUICK, "--warmup=100", "--json")
    assert any(
        "timed inferences" in one["message"] for one in json.loads(done.stdout)["results"][0]["warnings"]
    )
