"""The lengths that a language model is given, and the shape that stands beside its latency."""

import json

import pytest

from orchestrator.plan.request import Request
from tests.support.generating import CASES, GENERATE, ONCE, results
from tests.support.synthetic_launches import codes

WINDOW_64 = CASES / "optimum_gemma3_window64.pte"


def jobs(model, **overrides):
    return [case.job for case in Request([str(model)], overrides).plan([]).cases]


def test_the_cases_of_a_sweep_do_like_work(zoo):
    model = zoo("llm_executorch")
    context = jobs(model)[0]["language_model"]["context_tokens"]
    deep = jobs(model, depth=(0, context - 12))
    assert [(job["prompt_tokens"], job["generate_tokens"]) for job in deep] == [(8, 4), (8, 4)]
    assert [job["generate_tokens"] for job in jobs(model, prompt_tokens=(2, context - 5))] == [5, 5]


def test_each_context_of_a_sweep_has_its_export_and_the_room_of_the_shortest(zoo):
    sweep = {"context_length": (64, 200)}
    workloads = Request([f"hf:{zoo('hub_long_contexts').with_name('gemma3')}"], sweep).asked.workloads
    assert [(one.variant, one.supply.identity.context_length, one.spare_tokens) for one in workloads] == [
        ({"context_length": "64"}, 64, 0),
        ({"context_length": "200"}, 200, 136),
    ]
    assert jobs(zoo("llm_executorch"), **sweep) == jobs(zoo("llm_executorch"))


@pytest.mark.skipif(not WINDOW_64.exists(), reason="needs a model that optimum-executorch exported")
def test_the_default_lengths_fit_optimums_gemma_3():
    [job] = jobs(WINDOW_64)
    assert job["prompt_tokens"] + job["generate_tokens"] == 64


def test_the_default_lengths_fit_a_cache_of_one_window(orchestrate, zoo):
    [result] = results(orchestrate(zoo("llm_short_window"), *ONCE))
    assert result["generation"]["prompt_tokens"] + len(result["generation"]["token_ids"]) == 16


def test_calls_of_unlike_lengths_give_no_verdict_on_latency(orchestrate, zoo):
    sides, passes = (zoo("llm_static"), zoo("llm_int32")), "--passes=timing,generate"
    done = orchestrate("ab", *sides, *GENERATE, passes, "--json", status=(0, 3))
    [latency] = [one for one in json.loads(done.stdout)["comparisons"] if one["metric"] == "latency"]
    assert (latency["verdict"], latency["ratio"], latency["required"]) == ("missing", None, False)


def test_the_logits_of_a_pruned_vocabulary_are_no_fault(orchestrate, zoo):
    [result] = results(orchestrate(zoo("llm_pruned"), *ONCE, "--passes=timing,generate"))
    assert all(token % 3 for token in result["generation"]["token_ids"])
    assert not {"non_finite_outputs", "shorter_chunks"} & set(codes(result))


def test_the_latency_stands_beside_the_shape_that_was_timed(orchestrate, zoo):
    flags = ("--passes=timing,generate", "--launches=1", "--iterations=1", "--warmup=0", "--threads=1")
    done = orchestrate(zoo("llm_executorch"), *flags, "--prompt-tokens=4", "--generate-tokens=2", "--json")
    alone = orchestrate(zoo("llm_executorch"), *flags, "--passes=timing", "--json")
    [result], [timed] = (json.loads(one.stdout)["results"] for one in (done, alone))
    assert result["inputs"] == timed["inputs"] and result["inputs"][0]["shape"] != [1, 4]
