"""Any valid .pte runs, with no input files."""

import shutil

import numpy as np
import pytest

from device_agents.build.wheel_runner import host_runner
from device_agents.contract import Monitor


def reference(model):
    return np.load(model.with_name("input.npy")), np.load(model.with_name("output.npy"))


@pytest.mark.parametrize("load_mode", ["read", "mmap"])
@pytest.mark.parametrize("name", ["mlp", "mlp_portable", "mlp_external"])
def test_outputs_match_torch(run_job, zoo, name, load_mode):
    given, expected = reference(zoo(name))
    ran = run_job(zoo(name), tensors=[given], load_mode=load_mode)
    np.testing.assert_allclose(ran.output(), expected, atol=1e-5)


def test_the_oldest_supported_runtime_gives_the_same(run_job, zoo):
    old = host_runner("1.5.1", Monitor())
    given, expected = reference(zoo("mlp_external"))
    np.testing.assert_allclose(
        run_job(zoo("mlp_external"), tensors=[given], bundle=old).output(), expected, atol=1e-5
    )
    assert "zoo::mystery" in run_job(zoo("missing_operator"), bundle=old, status=1).result["error"]
    for name in ("trace", "memory"):
        assert run_job(zoo("mlp"), bundle=old, **{"pass": name}).result["pass"] == name


def test_every_dtype_gets_varied_and_harmless_values(run_job, zoo):
    ran = run_job(zoo("every_dtype"))
    values = {output["dtype"]: ran.output(index) for index, output in enumerate(ran.result["outputs"])}
    values["complex64"] = values["complex64"].view(np.float32)
    for name in ("float32", "float64", "float16", "bfloat16", "complex64"):
        assert 0 < values[name].min() < 0.2 and 0.8 < values[name].max() < 1, name
    for name in ("bool", "int16", "int32", "int64"):
        assert set(values[name].tolist()) == {0, 1}, name
    assert len(set(values["uint8"].tolist())) > 32 and values["int8"].min() < 0


def test_the_seed_decides_the_inputs(run_job, zoo):
    first, again, other = (run_job(zoo("mlp"), seed=seed) for seed in (7, 7, 8))
    assert first.result["inputs_hash"] == again.result["inputs_hash"] != other.result["inputs_hash"]
    assert (first.output() == again.output()).all() and (first.output() != other.output()).any()
    np.testing.assert_allclose(run_job(zoo("mlp_portable"), seed=7).output(), first.output(), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "adapted"),
    [
        ("two_row_table", None),
        ("one_row_table", {"integer_inputs": "zeros"}),
        ("one_row_quantized_table", {"integer_inputs": "zeros"}),
        ("integer_division", {"integer_inputs": "ones"}),
        ("zeros_and_ones", {"integer_inputs": "ones", "zero_input": 0}),
        ("filling_cache", {"reset_state_every": 5}),
    ],
)
def test_the_runner_finds_what_the_model_accepts(run_job, zoo, name, adapted):
    ran = run_job(zoo(name))
    assert ran.result["adapted"] == adapted and len(ran.result["latency_ns"]) == 12
    told = run_job(zoo(name), **(adapted or {}))
    assert told.result["adapted"] is None and (told.output() == ran.output()).all()


def test_state_starts_from_its_exported_value(run_job, zoo):
    assert run_job(zoo("filling_cache")).output(1).tolist() == [4]


def test_a_model_that_refuses_all_generated_values_asks_for_real_ones(run_job, zoo):
    refused = run_job(zoo("large_indices_only"), status=1).result
    assert "aten::embedding" in refused["error"] and "--inputs" in refused["remedy"]
    assert run_job(zoo("large_indices_only"), tensors=[np.full(4, 1001)]).output().shape == (4, 4)


def test_an_abort_in_the_runtime_leaves_its_cause(run_job, zoo):
    assert run_job(zoo("quantized_table")).output().shape == (4, 4)
    error = run_job(zoo("quantized_table"), tensors=[np.full(4, 99)], status=1).result["error"]
    assert error.startswith("ExecuTorch aborted") and "99" in error


@pytest.mark.parametrize("name", ["trace", "memory", "steady"])
def test_every_pass_starts_over_after_an_abort(run_job, zoo, name):
    ran = run_job(zoo("one_row_quantized_table"), threads=2, **{"pass": name})
    assert ran.result["adapted"] == {"integer_inputs": "zeros"} and (ran.output() == 1).all()


@pytest.mark.parametrize("name", ["reused_input_memory", "mutated_unplanned_input"])
def test_every_inference_sees_the_same_input(run_job, zoo, name):
    assert run_job(zoo(name)).result["adapted"] is None


def test_unplanned_inputs_and_outputs(run_job, zoo):
    given = np.arange(8, dtype=np.float32)
    assert (run_job(zoo("unplanned_io"), tensors=[given]).output(-1) == (given + 1) * 2).all()


def test_files_are_row_major_whatever_the_layout(run_job, zoo):
    given = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
    ran = run_job(zoo("channels_last"), tensors=[given])
    assert (ran.output(0) == given * 2).all() and (ran.output(1) == given * 2).all()


def test_arguments_that_are_not_tensors(run_job, zoo):
    given = np.arange(4, dtype=np.float32)
    ran = run_job(zoo("mixed_arguments"), tensors=[given, *[None] * 5, np.array(10, np.float32)])
    assert [entry.get("value") for entry in ran.result["inputs"][1:6]] == [
        3,
        0.5,
        True,
        None,
        None,
    ]  # export drops the string
    assert (ran.output() == given * 3 + 10.5).all()
    assert [entry["dtype"] for entry in ran.result["outputs"]] == ["float32", "float32", "int", "none"]


def test_a_dynamic_shape_is_at_its_bound_unless_given(run_job, zoo):
    model = zoo("dynamic_rows")
    assert run_job(model).output().shape == (12, 2)
    assert run_job(model, inputs=[{"shape": [5, 4]}]).output().shape == (5, 2)
    assert run_job(model, tensors=[np.ones((2, 4), np.float32)]).output().shape == (2, 2)


def test_control_flow_takes_either_branch(run_job, zoo):
    outputs = [run_job(zoo("control_flow"), tensors=[np.full(4, x, np.float32)]).output()[0] for x in (3, -3)]
    assert outputs == [6, 9]


@pytest.mark.parametrize("name", ["quantized_delegate", "quantized_kernels", "two_data_files"])
def test_other_kinds_of_export_compute_something(run_job, zoo, name):
    output = run_job(zoo(name)).output()
    assert np.isfinite(output).all() and output.std() > 0


def test_any_method_by_name(run_job, zoo):
    model = zoo("two_methods")
    assert run_job(model, method="decode").output().shape == (1, 16)
    assert run_job(model, method="get_width").result["outputs"][0]["value"] == 16
    assert "decode, encode" in run_job(model, status=1).result["error"]


def test_non_finite_outputs_are_counted(run_job, zoo):
    outputs = run_job(zoo("non_finite")).result["outputs"]
    assert [(output["nan"], output["inf"]) for output in outputs] == [(6, 0), (0, 6)]


@pytest.mark.parametrize(("warmup", "infinite"), [(0, 0), (20, 1024)])
def test_the_last_timed_outputs_are_counted_too(run_job, zoo, warmup, infinite):
    result = run_job(zoo("growing_state"), warmup=warmup, iterations=2).result
    assert result["outputs"][0]["inf"] == 0
    assert result["timed_outputs"] == {"nan": 0, "inf": infinite, "minus_inf": 0}


@pytest.mark.parametrize(
    ("name", "named"), [("missing_operator", "zoo::mystery.out"), ("missing_backend", "UnknownBackend")]
)
def test_what_the_runner_lacks_is_named(run_job, zoo, name, named):
    result = run_job(zoo(name), status=1).result
    assert named in result["error"] and "--executorch-prefix" in result["remedy"]


@pytest.mark.parametrize("name", ["mlp_external", "two_data_files"])
def test_missing_weights_point_at_the_ptd(run_job, zoo, tmp_path, name):
    alone = tmp_path / "alone.pte"
    shutil.copy(zoo(name), alone)
    assert ".ptd" in run_job(alone, status=1).result["remedy"]


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ([np.ones((4, 32))], "is float64, but the model takes float32"),
        ([np.ones((5, 32), np.float32)], "at most [4,32]"),
        ([np.ones((2, 32), np.float32)], "refused input 0"),
        ([np.ones((4, 32), np.float32)] * 2, "the method takes 1"),
    ],
)
def test_unsuitable_inputs_are_refused(run_job, zoo, tensors, cause):
    assert cause in run_job(zoo("mlp"), tensors=tensors, status=1).result["error"]
