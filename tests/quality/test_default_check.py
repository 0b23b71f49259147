"""The check on one input must catch a model that answers nothing."""

import json

import numpy as np
import pytest

from orchestrator.catalogue.settings import Settings
from orchestrator.tensors.difference import DEFAULTS, compare_outputs
from tests.support.command import QUICK

RANDOM = np.random.default_rng(0)
OUTPUTS = {
    "logits far below zero": RANDOM.normal(-61, 3.5, (1, 5000)),
    "rows with levels of their own": RANDOM.normal(0, 3, (1, 6, 500)) + RANDOM.normal(-80, 30, (1, 6, 1)),
    "two classes": np.array([[10.0, 11.0]]),
    "a depth map": RANDOM.normal(1000, 10, (1, 1, 20, 20)),
    "a faint ripple": RANDOM.normal(1, 0.05, (1, 64)),
}


def mismatch(actual, expected, precision, logits=None):
    sides = ([one.astype(np.float32)] for one in (actual, expected))
    return compare_outputs(*sides, Settings(), precision, logits)["mismatch"]


@pytest.mark.parametrize("precision", DEFAULTS)
@pytest.mark.parametrize("name", OUTPUTS)
def test_a_constant_or_shuffled_output_fails(name, precision):
    expected = OUTPUTS[name]
    by_row = expected * 0 + expected.mean(-1, keepdims=True)
    for spoilt in (expected * 0 + expected.mean(), by_row, expected[..., ::-1], np.roll(expected, 1, -1)):
        assert mismatch(spoilt, expected, precision)
        assert mismatch(spoilt, expected, precision, "tokens")


@pytest.mark.parametrize("name", OUTPUTS)
def test_the_noise_of_quantizing_passes(name):
    expected = OUTPUTS[name]
    noise = np.random.default_rng(1).normal(0, 0.1, expected.shape) * expected.std(-1, keepdims=True)
    assert mismatch(expected + noise, expected, "int8") is None


def test_logits_are_judged_by_their_distribution():
    expected = OUTPUTS["logits far below zero"]
    assert mismatch(expected + 40, expected, "int8", "tokens") is None
    without_its_best = np.where(expected > np.sort(expected)[0, -20], -61, expected)
    assert mismatch(without_its_best, expected, "8da4w") is None
    assert "KL divergence" in mismatch(without_its_best, expected, "8da4w", "tokens")


def test_a_plain_int8_file_gets_int8s_tolerance_and_the_check_says_it_is_one_input(
    orchestrate, zoo, tmp_path
):
    samples = np.load(zoo("sorter").with_name("samples.npz"))
    np.savez(tmp_path / "one.npz", x=samples["x"][:1], output=samples["output"][:1])
    told = orchestrate(
        zoo("sorter_int8"), zoo("sorter"), "--inputs", "one.npz", *QUICK, "--out", "run"
    ).stdout
    assert "SQNR" not in told.partition("\n\n")[0]
    results = json.loads((tmp_path / "run/result.json").read_text())["results"]
    assert [one["correctness"]["outputs"][0]["tolerance"]["min_sqnr"] for one in results] == [15, None]
