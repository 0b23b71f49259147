"""A prompt in chunks must give what its tokens give one at a time."""

import json

import pytest

from orchestrator.plan.request import Request
from tests.support.generating import CASES, GENERATE, ONCE, eager, eager_prompt, results
from tests.support.synthetic_launches import codes


@pytest.mark.parametrize("name", ["llm_ring", "llm_executorch_ring"])
def test_chunks_that_overwrite_a_ring_are_shortened(orchestrate, zoo, name):
    [result] = results(orchestrate(zoo(name), *ONCE, "--passes=generate,counters", *eager_prompt(zoo(name))))
    generation = result["generation"]
    assert generation["token_ids"] == eager(zoo(name))["token_ids"]
    assert (generation["chunk_tokens"], generation["prefill_calls"], result["prefill"]["tokens"]) == (4, 5, 4)
    assert "shorter_chunks" in codes(result)


def test_ab_takes_its_turns_in_the_shorter_chunks_and_leaves_a_sound_model_its_own(
    orchestrate, zoo, tmp_path
):
    sides = zoo("llm_ring"), zoo("llm_executorch")
    done = orchestrate("ab", *sides, *GENERATE, *eager_prompt(sides[0]), "--json", "--out=run", status=(0, 3))
    assert ["shorter_chunks" in codes(one) for one in results(done)] == [True, False]
    for side, calls in zip(sides, (5, 3), strict=True):
        [folder] = (tmp_path / "run").glob(f"*/{side.stem}-*/raw")
        turns = [json.loads(path.read_text()) for path in folder.glob("prompt.timing-*/result.json")]
        assert {turn["step"]["calls"] for turn in turns} == {calls}
        assert len(list(folder.glob("chunks-*"))) == 1


def test_a_ring_is_filled_again_before_the_prompt_is_repeated(orchestrate, zoo):
    [result] = results(orchestrate(zoo("llm_ring"), *ONCE, "--depth=9", "--prompt-tokens=3"))
    assert "unrepeatable_tokens" not in codes(result)


def test_only_a_prompt_of_several_tokens_a_call_is_checked(zoo):
    def check(name, **settings):
        return Request([str(zoo(name))], settings).plan([]).cases[0].language.get("chunk_check")

    assert check("llm_executorch") == {"longest_chunk": 8, "tolerance": 1e-3, "coarse": False}
    assert check("llm_static") is check("llm_no_cache") is check("llm_executorch", prompt_tokens=1) is None


@pytest.mark.skipif(not CASES.exists(), reason="needs the models that ExecuTorch's exporter made")
@pytest.mark.parametrize(
    ("words", "length", "tokens"),
    [
        (["ring_window16.pte"], 100, [153, 7, 44, 81, 233, 153, 215, 50, 153, 153, 30, 200]),
        (
            ["two_lora_methods.pte", "--method=lora_forward"],
            20,
            [43, 40, 73, 46, 248, 22, 204, 23, 88, 118, 64, 148],
        ),
    ],
)
def test_the_tokens_are_those_of_executorchs_python_runtime(orchestrate, words, length, tokens):
    prompt = ",".join(str((7 * place + 3) % 250 + 3) for place in range(length))
    lengths = f"--prompt-ids={prompt}", f"--generate-tokens={len(tokens)}"
    [result] = results(orchestrate(CASES / words[0], *words[1:], *ONCE, *lengths))
    assert result["generation"]["token_ids"] == tokens
