"""Exports of checkpoints whose behaviour changes with the length, or that see pictures."""

import json
import shutil

import pytest

from tests.support.generating import ONCE, results
from tests.support.synthetic_launches import codes


@pytest.fixture
def checkpoint(zoo):
    return lambda name: f"hf:{zoo('hub_long_contexts').with_name(name)}"


def test_gemma_3_is_checked_past_its_window_and_says_what_it_left_out(orchestrate, checkpoint, tmp_path):
    done = orchestrate("export", checkpoint("gemma3"), "--backend=portable", "--no-etrecord", "-o", "net.pte")
    assert "without the vision tower" in done.stdout + done.stderr
    [result] = results(orchestrate("net.pte", *ONCE, "--depth=20"))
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
    metadata = json.loads((tmp_path / "net.export.json").read_text())
    metadata["generation"]["longer"][1]["prompt_ids"][:120] = [3] * 120
    (tmp_path / "net.export.json").write_text(json.dumps(metadata))
    [result] = results(orchestrate("net.pte", *ONCE, status=1))
    assert "after a prompt of 157 tokens" in result["correctness"]["mismatch"]


def test_the_context_ends_where_the_rope_changes(orchestrate, checkpoint):
    [result] = results(orchestrate(checkpoint("phi3"), "--backend=portable", *ONCE))
    assert (result["generation"]["context_tokens"], result["correctness"]["status"]) == (32, "passed")
    refused = orchestrate(checkpoint("phi3"), "--context-length=33", status=2)
    assert "past 32 tokens its rope changes" in " ".join(refused.stderr.split())


def test_smolvlm_exports_whole_and_takes_a_picture(orchestrate, checkpoint, zoo, tmp_path):
    orchestrate("export", checkpoint("smolvlm"), "--no-etrecord", "-o", "net.pte")
    encoder, decoder = results(orchestrate("net.pte", *ONCE, "--passes=timing,generate"))
    assert [one["correctness"]["status"] for one in (encoder, decoder)] == ["passed"] * 2
    assert decoder["generation"]["encoder"]["tokens"] == 4
    shutil.copy(zoo("vlm_optimum").with_name("picture.png"), tmp_path)
    [seeing] = results(orchestrate("net.pte", *ONCE, "--image=picture.png"))
    assert seeing["hashes"]["inputs"] != decoder["hashes"]["inputs"]
    assert seeing["correctness"]["status"] == "unchecked"
