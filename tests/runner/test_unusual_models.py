"""Programs that leave more than usual to whoever runs them, through all the default passes."""

import json

import numpy as np
import pytest

MIB = 1 << 20


@pytest.fixture
def measure(orchestrate, zoo):
    def results(name, *flags, **options):
        done = orchestrate(zoo(name), "--launches", 1, "--iterations", 3, "--json", *flags, **options)
        return json.loads(done.stdout)["results"]

    return results


def test_state_outside_the_plan_gets_memory_and_counts_as_state(measure, tmp_path):
    np.savez(tmp_path / "ones.npz", np.ones(1024), output=np.float32(1024))
    [result] = measure("unplanned_state", "--inputs", tmp_path / "ones.npz")
    assert result["correctness"]["status"] == "passed"
    assert result["memory"]["heap_peak"]["categories"]["state"] == pytest.approx(4096, abs=128)


@pytest.mark.parametrize("from_file", [False, True])
def test_preparing_an_input_does_not_raise_the_peak(measure, tmp_path, from_file):
    np.save(tmp_path / "ones.npy", np.ones(1 << 20, np.float32))
    flags = ("--inputs", tmp_path / "ones.npy") if from_file else ()
    [result] = measure("large_input", "--passes", "memory", *flags)
    planned_and_original = 2 * 4 * MIB
    assert result["memory"]["peak_heap_bytes"] == pytest.approx(planned_and_original, rel=0.05)


def test_getters_run_only_when_named(measure):
    assert {result["method"] for result in measure("with_getters", "--passes", "timing")} == {
        "prefill",
        "decode",
    }
    [result] = measure("with_getters", "--method", "get_length", "--profile-details")
    assert result["profile"]["operators"] == []
    assert "profile.operators.source" not in result["unmeasured"]


def test_a_model_that_fails_everywhere_is_blamed_on_its_first_pass(measure):
    [result] = measure("missing_operator", status=1)
    assert result["error"].startswith("timing pass: ")
