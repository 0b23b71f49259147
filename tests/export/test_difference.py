import json

import numpy as np
import pytest

from orchestrator.catalogue.settings import Settings
from orchestrator.formats.arrays import decode, encode
from orchestrator.tensors.difference import compare_outputs

REFERENCE = np.array([3.0, -4.0, 0.0])


def compare(actual, expected=REFERENCE, precision="fp32", **tolerances):
    found = compare_outputs([np.array(actual)], [np.array(expected)], Settings(**tolerances), precision)
    json.dumps(found, allow_nan=False)
    return found


def test_figures():
    found = compare([3.0, -4.0, 0.5])
    assert (found["max_abs_error"], found["sqnr_db"]) == (0.5, pytest.approx(20))
    assert "1 of 3 elements" in found["mismatch"]
    same = compare(REFERENCE)
    assert (same["mismatch"], same["max_abs_error"], same["sqnr_db"]) == (None, 0, None)


@pytest.mark.parametrize(
    ("precision", "tolerances", "passes"),
    [
        ("int8", {}, True),
        ("fp16", {}, False),
        ("int8", {"min_sqnr": 21}, False),
        ("fp32", {"min_sqnr": 19}, True),
        ("fp32", {"atol": 0.5}, True),
        ("fp32", {"atol": 0.4}, False),
        ("fp32", {"rtol": 0.25}, True),
        ("fp32", {"atol": 0.5, "min_sqnr": 21}, False),
    ],
)
def test_tolerances(precision, tolerances, passes):
    assert (compare([3.0, -4.0, 0.5], precision=precision, **tolerances)["mismatch"] is None) == passes


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1, 1e300])
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_the_check_holds_at_any_scale(scale, precision):
    assert compare(REFERENCE * scale * 1.0001, REFERENCE * scale, precision)["mismatch"] is None
    assert compare(REFERENCE * 0, REFERENCE * scale, precision)["mismatch"]


@pytest.mark.parametrize(
    ("actual", "expected", "mismatch"),
    [
        ([np.nan, 1], [1.0, 1], "NaN or infinity in 1 of 2"),
        ([np.inf], [-np.inf], "NaN or infinity"),
        ([[1.0]], [1.0], "has shape [1, 1], not [1]"),
        ([2**60], [2**60 + 1], "off by up to 1"),
        ([True], [False], "off by up to 1"),
        ([1.0], [0.0], "all zeros"),
        ([1.7e308], [-1.7e308], "SQNR"),
    ],
)
def test_mismatches(actual, expected, mismatch):
    assert mismatch in compare(actual, expected, "int8")["mismatch"]


@pytest.mark.parametrize("same", [[np.nan, -np.inf, 1], [], 0.0, [1 + 2j]])
def test_unusual_outputs_match_themselves(same):
    assert compare(same, same)["mismatch"] is None


def test_a_missing_output_is_a_mismatch():
    assert "the reference has 1" in compare_outputs([], [REFERENCE], Settings())["mismatch"]


def test_bfloat16_rounds_to_even():
    values = np.array([1, 1 + 2**-8, 1 + 3 * 2**-8, -np.inf, np.nan])
    decoded = decode(encode(values, "bfloat16"), "bfloat16", [5])
    np.testing.assert_array_equal(decoded, [1, 1, 1 + 2**-6, -np.inf, np.nan])
