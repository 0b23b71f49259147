"""The runner generates eager PyTorch's tokens from each calling convention, and measures real steps."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from orchestrator.formats.etdump import read_etdump
from orchestrator.formats.language_model import recognise
from orchestrator.formats.pte import read_program

# With the calls that a prompt of 19 tokens takes.
CONVENTIONS = {
    "llm_executorch": 3,
    "llm_optimum": 3,
    "llm_static": 19,
    "llm_padded": 3,
    "llm_int32": 3,
    "llm_no_cache": 1,
    "llm_no_cache_static": 1,
    "llm_two_methods": 5,
    "llm_unplanned_cache": 5,
}


@pytest.fixture
def eager(zoo):
    return lambda name: json.loads(zoo(name).with_name("eager.json").read_text())


@pytest.fixture
def generate(run_job, zoo, eager):
    def run(name, measuring="generate", **keys):
        job = {
            "pass": measuring,
            "language_model": recognise(read_program(zoo(name))).job(),
            "prompt_ids": eager(name)["prompt_ids"],
            "generate_tokens": 12,
            "iterations": 2,
        }
        return run_job(zoo(name), **job | keys)

    return run


@pytest.mark.parametrize(("name", "calls"), CONVENTIONS.items())
def test_each_convention_gives_eager_pytorchs_tokens(generate, eager, name, calls):
    ran = generate(name)
    generation = ran.result["generation"]
    assert generation["token_ids"] == eager(name)["token_ids"]
    assert generation["repeatable"] and generation["prefill_calls"] == calls
    np.testing.assert_allclose(ran.output(), [eager(name)["logits"]], atol=1e-3)


@pytest.mark.parametrize("name", CONVENTIONS)
def test_a_depth_is_the_start_of_a_longer_prompt_up_to_the_contexts_end(generate, zoo, name):
    context = recognise(read_program(zoo(name))).context_tokens
    lengths = {"prompt_ids": None, "generate_tokens": context - 26}
    whole = generate(name, prompt_tokens=26, **lengths).result
    deep = generate(name, depth=21, prompt_tokens=5, **lengths).result
    assert deep["inputs_hash"] == whole["inputs_hash"]
    assert deep["generation"]["token_ids"] == whole["generation"]["token_ids"]
    assert (deep["generation"]["depth"], deep["inputs"][0]["shape"]) == (21, [1, 5])


def test_half_precision_logits_give_the_same_choice(generate, eager):
    ran = generate("llm_half_logits")
    assert ran.result["generation"]["token_ids"] == eager("llm_half_logits")["token_ids"]
    assert ran.output().dtype == np.float16


def test_padding_stays_inside_the_cache(generate):
    ids = generate("llm_padded", generate_tokens=29).result["generation"]["token_ids"]
    assert ids == generate("llm_static", generate_tokens=29).result["generation"]["token_ids"]


def test_every_token_has_its_time(generate):
    generation = generate("llm_executorch", iterations=3).result["generation"]
    assert len(generation["runs"]) == 3
    for run in (generation["first"], *generation["runs"]):
        assert 0 < run["prefill_ns"] < run["ttft_ns"]
        assert len(run["token_ns"]) == 11 and 0 < run["loop_ns"] < sum(run["token_ns"])


def test_the_check_has_a_prompt_of_its_own(generate, eager):
    expected = eager("llm_executorch")
    check = {"prompt_ids": expected["prompt_ids"], "generate_tokens": 12}
    ran = generate("llm_executorch", prompt_ids=None, prompt_tokens=9, depth=20, check=check)
    assert ran.result["check"]["token_ids"] == expected["token_ids"] != ran.result["generation"]["token_ids"]
    logits = np.fromfile(ran.folder / ran.result["check"]["logits"]["file"], np.float32)
    np.testing.assert_allclose(logits, expected["logits"], atol=1e-3)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"generate_tokens": 30}, "do not fit a context of 48"),
        ({"depth": 1 << 62, "generate_tokens": 1 << 62}, "do not fit"),
        ({"depth": -1}, "do not fit"),
        ({"prompt_ids": []}, "a prompt of 0"),
        ({"prompt_ids": [96]}, "token 96 is not in a vocabulary of 96"),
        ({"language_model": None}, "no language model"),
        ({"pass": "steady", "step": "dream"}, "no step of generation"),
        ({"pass": "steady", "step": "decode", "generate_tokens": 1}, "no decode step"),
    ],
)
def test_what_cannot_be_generated_is_refused(generate, keys, cause):
    assert cause in generate("llm_static", status=1, **keys).result["error"]


@pytest.mark.parametrize("measuring", ["timing", "trace", "memory", "steady", "counters"])
@pytest.mark.parametrize("name", ["llm_executorch", "llm_two_methods", "llm_no_cache"])
def test_a_pass_measures_the_steps_of_the_real_generation(generate, eager, name, measuring):
    ran = generate(name, measuring, step="decode", iterations=30)
    assert ran.result["token_ids"] == eager(name)["token_ids"]
    assert ran.result["step"]["tokens"] == 1
    np.testing.assert_allclose(ran.output(), [eager(name)["logits"]], atol=1e-3)


def test_a_short_launch_finishes_its_generation_only_when_outputs_are_wanted(generate, eager):
    def tokens(save):
        return generate("llm_static", "timing", step="decode", warmup=0, save_outputs=save).result[
            "token_ids"
        ]

    assert tokens(False) == eager("llm_static")["token_ids"][:4]
    assert tokens(True) == eager("llm_static")["token_ids"]


def test_two_sides_take_turns_between_tokens(generate, eager, tmp_path):
    names = ("llm_executorch", "llm_two_methods")
    job = {"meeting": os.urandom(8).hex(), "shared_dir": str(tmp_path), "loads_first": 0, "deadline_s": 120}
    job |= {"order": "0110", "turn_inferences": 2, "untimed_inferences": 0, "iterations": 8, "step": "decode"}
    with ThreadPoolExecutor(2) as pool:
        sides = list(pool.map(lambda side: generate(names[side], "paired", side=side, **job).result, (0, 1)))
    assert [side["token_ids"] for side in sides] == [eager(name)["token_ids"] for name in names]
    assert [len(side["latency_ns"]) for side in sides] == [8, 8]
    assert sides[1]["turn_ends_ns"][0] < sides[0]["turn_starts_ns"][1]
    assert sides[0]["timed_outputs"] == {"nan": 0, "inf": 0, "minus_inf": 0}


def test_the_peaks_of_decoding_are_kept_apart(generate):
    memory = generate("llm_executorch", "memory", step="decode").result["memory"]
    assert 0 < memory["steady"]["peak_rss_bytes"] <= memory["inference"]["peak_rss_bytes"]


def test_the_whole_prompt_can_be_one_inference(generate, eager):
    result = generate("llm_two_methods", "timing", step="prompt").result
    assert result["token_ids"] == eager("llm_two_methods")["token_ids"][:1]
    assert result["step"] == {"name": "prompt", "method": "prefill", "tokens": 19, "calls": 5}


@pytest.mark.parametrize(("step", "tokens"), [("prefill", 8), ("decode", 1)])
def test_a_trace_holds_one_call_of_one_method_in_each_block(generate, zoo, step, tokens):
    ran = generate("llm_two_methods", "trace", step=step, depth=3, iterations=12)
    assert ran.result["step"] == {"name": step, "method": step, "tokens": tokens, "calls": 5}
    instructions = read_program(zoo("llm_two_methods")).methods[step].instructions
    dump = read_etdump(ran.folder / "trace.etdump")
    calls = dump.name == dump.names.index("OPERATOR_CALL")
    assert dump.instruction[calls].tolist() == list(range(len(instructions))) * (1 + 12)
    assert len(set(dump.block[calls])) == 1 + 12
