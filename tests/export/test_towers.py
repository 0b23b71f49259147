"""Checkpoints that take text together with pictures."""

import textwrap

import numpy as np
import pytest

from tests.support.command import QUICK
from tests.support.export_fixtures import checkpoints, metadata, report
from tests.support.generating import results


@pytest.fixture(scope="module")
def exports(exports_of):
    return exports_of(checkpoints("hub_kinds", "clip", "siglip", "chinese_clip", "marian", "series"))


@pytest.mark.parametrize(
    ("case", "texts"), [("hf:clip xnnpack fp32", [1, 12]), ("hf:siglip xnnpack int8 3x8", [3, 8])]
)
def test_each_tower_is_a_method_with_its_own_check(exports, orchestrate, case, texts):
    assert not metadata(exports[case])["missing_weights"]
    found = results(orchestrate(exports[case] / "model.pte", *QUICK, "--passes=timing,trace", "--json"))
    assert [(one["method"], one["inputs"][0]["shape"], one["correctness"]["status"]) for one in found] == [
        ("image_encoder", [1, 3, 28, 28], "passed"),
        ("text_encoder", texts, "passed"),
    ]
    for result, tower in zip(found, ("vision_model", "text_model"), strict=True):
        assert tower in {row["module"] for row in result["profile"]["by_module"]}
    weights = exports.folder / case.split()[0].removeprefix("hf:") / "model.safetensors"
    assert found[0]["model_bytes"] < 1.3 * weights.stat().st_size


def test_a_tower_takes_the_users_inputs(exports, orchestrate, tmp_path):
    np.savez(tmp_path / "text.npz", input_ids=np.full((1, 12), 9))
    model = exports["hf:clip xnnpack fp32"] / "model.pte"
    [result] = results(orchestrate(model, *QUICK, "--method=text_encoder", "--inputs=text.npz", "--json"))
    assert (result["correctness"]["inputs"], result["correctness"]["status"]) == ("user", "unchecked")


@pytest.mark.parametrize("name", ["chinese_clip", "marian"])
def test_a_suggested_function_runs(exports, exports_of, orchestrate, name):
    code = textwrap.dedent(report(exports[f"hf:{name} xnnpack fp32"])["remedy"].partition("\n")[2])
    work = exports_of({"net.py": code, **checkpoints("hub_kinds", name)})["net.py:build xnnpack fp32"]
    assert metadata(work)["delegated_share"] > 0
    [result] = results(orchestrate(work / "model.pte", *QUICK, "--json"))
    assert result["correctness"]["status"] == "passed"


def test_no_function_is_suggested_whose_inputs_would_be_guessed(exports):
    refusal = report(exports["hf:series xnnpack fp32"])
    assert "takes `past_values`" in refusal["error"] and "def build" not in refusal["remedy"]
