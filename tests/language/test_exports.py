"""Exports of checkpoints whose behaviour changes with the length, or that see pictures."""

import json
import shutil
from dataclasses import replace

import pytest

from orchestrator.export.description import describe_export
from tests.support.export_fixtures import checkpoints, metadata, report
from tests.support.generating import ONCE, results
from tests.support.synthetic_launches import codes


@pytest.fixture(scope="module")
def exports(exports_of):
    return exports_of(checkpoints("hub_long_contexts", "gemma3", "phi3", "smolvlm"))


def copied(work, folder):
    assert metadata(work)
    for path in work.glob("model.*"):
        shutil.copy(path, folder / path.name.replace("model", "net"))


def test_gemma_3_is_checked_past_its_window_and_says_what_it_left_out(orchestrate, exports, tmp_path):
    copied(exports["hf:gemma3 portable fp32"], tmp_path)
    [result] = results(orchestrate("net.pte", *ONCE, "--depth=20"))
    assert "without the vision tower" in describe_export(result["export"])
    reference = result["export"]["generation"]
    assert reference["context_tokens"] == 200
    # Decoding leaves the window of 24, and prefill passes the chunk of 128 and the ring of 151.
    assert [len(one["prompt_ids"]) for one in reference["longer"]] == [22, 157]
    checked = sum(len(one["token_ids"]) for one in (reference, *reference["longer"]))
    assert (result["correctness"]["status"], result["correctness"]["matching_tokens"]) == (
        "passed",
        [checked] * 2,
    )
    assert "part_left_out" in codes(result) and "unrepeatable_tokens" not in codes(result)

    # A model that goes wrong only in its first tokens of a long prompt fails.
    record = json.loads((tmp_path / "net.export.json").read_text())
    record["generation"]["longer"][1]["prompt_ids"][:120] = [3] * 120
    (tmp_path / "net.export.json").write_text(json.dumps(record))
    [result] = results(orchestrate("net.pte", *ONCE, status=1))
    assert "after a prompt of 157 tokens" in result["correctness"]["mismatch"]


def test_the_context_ends_where_the_rope_changes(orchestrate, exports):
    [result] = results(orchestrate(exports["hf:phi3 portable fp32"] / "model.pte", *ONCE))
    assert (result["generation"]["context_tokens"], result["correctness"]["status"]) == (32, "passed")
    refused = exports.of(replace(exports.request("hf:phi3 portable fp32"), context_length=33))
    assert "past 32 tokens its rope changes" in report(refused)["error"]


def test_smolvlm_exports_whole_and_takes_a_picture(orchestrate, exports, zoo, tmp_path):
    copied(exports["hf:smolvlm xnnpack fp32"], tmp_path)
    encoder, decoder = results(orchestrate("net.pte", *ONCE, "--passes=timing,generate"))
    assert [one["correctness"]["status"] for one in (encoder, decoder)] == ["passed"] * 2
    assert decoder["generation"]["encoder"]["tokens"] == 4
    shutil.copy(zoo("vlm_optimum").with_name("picture.png"), tmp_path)
    [seeing] = results(orchestrate("net.pte", *ONCE, "--image=picture.png"))
    assert seeing["hashes"]["inputs"] != decoder["hashes"]["inputs"]
    assert seeing["correctness"]["status"] == "unchecked"
