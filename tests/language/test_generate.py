"""Language models, from the command line to each format."""

import csv
import hashlib
import io
import json
import shutil

import numpy as np
import pytest

from orchestrator import api
from orchestrator.pipeline.documents import summary
from orchestrator.runfolder import RunFolder
from tests.report.test_schema import check
from tests.support.command import QUICK
from tests.support.generating import GENERATE, eager, eager_prompt, results
from tests.support.synthetic_launches import codes

SPEEDS = ("ttft_ms", "prefill_tokens_per_s", "decode_tokens_per_s")


@pytest.fixture(scope="module")
def generated(zoo, tmp_path_factory):
    """ExecuTorch's own kind of export, with no flag that concerns language models."""
    out = tmp_path_factory.mktemp("generated") / "run"
    run = api.benchmark(zoo("llm_executorch"), out=out, launches=3, iterations=4, warmup=1, threads=1)
    assert run.ok, run.results[0].error
    return run


def test_generate_joins_the_default_passes_and_fits_the_context(generated):
    check(generated.document)
    result = generated.results[0].document
    generation = result["generation"]
    assert result["settings"]["passes"] == ["timing", "generate", "trace", "counters", "memory", "cold"]
    assert (generation["prompt_tokens"], len(generation["token_ids"]), len(generation["token_ms"])) == (
        32,
        16,
        15,
    )
    for name in SPEEDS:
        low, high = generation[name]["ci95"]
        assert 0 < low <= generation[name]["median"] == generated.results[0].metric(name) <= high
    assert generation["kv_cache_bytes"] == result["memory"]["heap_peak"]["categories"]["state"] > 0
    assert 0 < generation["between_tokens_ms"]["p50"] <= generation["between_tokens_ms"]["p99"]
    assert result["latency_ms"]["median"] > 0


def test_operators_counters_and_memory_are_by_step(generated):
    result = generated.results[0].document
    assert result["step"] == {"name": "decode", "tokens": 1} and result["prefill"]["tokens"] > 1
    for part in (result, result["prefill"]):
        assert any("llama::" in row["name"] for row in part["profile"]["by_type"])
        assert part["counters"]["task-clock"] > 0 and part["memory"]["peak_heap_bytes"] > 0
    tracks = json.loads(generated.results[0].artifacts["trace"].read_text())["traceEvents"]
    names = {event["args"]["name"] for event in tracks if event["name"] == "process_name"}
    assert {"Trace pass: prefill", "Trace pass: decode"} <= names
    assert len(generated.results[0].memory_timeline()) > 0


def test_every_format_has_the_figures(generated, orchestrate):
    def report(form):
        return orchestrate("report", generated.path, "--format", form).stdout

    rate = generated.results[0].metric("decode_rate")
    said = summary(RunFolder.open(generated.path), generated.document, verbose=True)
    for text in (said, report("markdown")):
        assert all(
            title in text for title in ("Time to first token", "Prefill rate", "Decode rate", "KV cache")
        )
    assert all(
        text in said for text in ("Top operators, prefill", "Top operators, decode", "KV cache: ", "p99")
    )
    assert float(next(csv.DictReader(io.StringIO(report("csv"))))["decode_tokens_per_s"]) == rate
    assert f"decode_tokens_per_s {rate}" in report("junit")
    records = {
        one["metric"]["name"]: one["metric"]["benchmark_values"] for one in json.loads(report("pytorch-v3"))
    }
    assert records["token_per_sec"] == [rate] and records["generate_time(ms)"][0] > 0
    [entry] = [one for one in json.loads(report("github-action-benchmark")) if "decode rate" in one["name"]]
    assert (entry["unit"], entry["value"]) == ("ms/token", 1000 / rate)


def test_the_page_plots_decode_time_and_shows_both_steps(generated, page):
    page.goto((generated.path / "report.html").as_uri())
    for title in ("Generation", "Operators of a prefill", "Operators of a decode step"):
        page.locator("h3", has_text=title).wait_for()
    assert page.get_by_label("Decode time against position").count() == 1
    assert "tok/s" in page.locator(".tile", has_text="Decode rate").inner_text()


@pytest.mark.parametrize("name", ["llm_executorch", "llm_optimum", "llm_two_methods"])
def test_the_tokens_are_eager_pytorchs(orchestrate, zoo, name):
    [result] = results(orchestrate(zoo(name), *GENERATE, *eager_prompt(zoo(name)), "--json"))
    assert result["generation"]["token_ids"] == eager(zoo(name))["token_ids"]
    assert result["inputs"][0]["source"] == "prompt" and "generated_inputs" not in codes(result)


@pytest.mark.parametrize("name", ["llm_executorch", "llm_optimum"])
def test_the_phone_gives_them_too(orchestrate, zoo, guest, name):
    flags = (
        *GENERATE,
        "--launches=1",
        "--iterations=1",
        *eager_prompt(zoo(name)),
        "--device=pixel8",
        "--json",
    )
    [result] = results(orchestrate(zoo(name), *flags, env=guest.env))
    assert result["generation"]["token_ids"] == eager(zoo(name))["token_ids"]


def test_each_length_and_depth_gets_a_result(orchestrate, zoo):
    flags = ("--prompt-tokens=4,9", "--depth=0,20", "--generate-tokens=1", "--launches=1", "--json")
    found = results(orchestrate(zoo("llm_optimum"), *GENERATE, *flags))
    shown = [
        (one["variant"], one["generation"]["prompt_tokens"], one["generation"]["depth"]) for one in found
    ]
    assert shown == [({"prompt_tokens": str(p), "depth": str(d)}, p, d) for p in (4, 9) for d in (0, 20)]
    assert found[0]["generation"]["decode_tokens_per_s"]["median"] is None
    assert "only one token" in found[0]["unmeasured"]["generation.decode_tokens_per_s"]


def test_a_text_prompt_is_tokenized_and_the_answer_shown(orchestrate, zoo, tmp_path):
    from tokenizers import Tokenizer

    shutil.copy(zoo("llm_optimum"), tmp_path / "net.pte")
    flags = ("net.pte", *GENERATE, "--prompt=Once upon\na time", "--generate-tokens=5", "--out=run")
    assert "needs a tokenizer" in orchestrate(*flags, status=2).stderr
    tokenizer = Tokenizer.from_file(
        shutil.copy(zoo("hub_language_model").with_name("llama") / "tokenizer.json", str(tmp_path))
    )
    said = orchestrate(*flags).stdout
    generation = api.load_run(tmp_path / "run").results[0].document["generation"]
    assert generation["prompt_tokens"] == len(tokenizer.encode("Once upon\na time").ids)
    assert generation["text"] == tokenizer.decode(generation["token_ids"], skip_special_tokens=False)
    assert f'Text: "{generation["text"]}"' in said


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("llm_optimum", ("--prompt-tokens=8,48",), "the context holds 48"),
        (
            "llm_optimum",
            ("--depth=40", "--prompt-tokens=4", "--generate-tokens=5", "--dry-run"),
            "do not fit",
        ),
        ("llm_optimum", ("--prompt-ids=1,96",), "from 0 to 95"),
        ("llm_optimum", ("--prompt-ids=1", "--prompt-tokens=3"), "Keep one of them"),
        ("llm_optimum", ("--tokenizer=absent.json",), "Cannot read the tokenizer"),
        ("mlp", ("--passes=generate",), "not a language model"),
        ("llm_with_images", ("--passes=generate",), "more than tokens and a position"),
    ],
)
def test_what_cannot_be_generated_is_refused_before_any_device(orchestrate, zoo, tmp_path, name, flags, said):
    assert said in orchestrate(zoo(name), *flags, status=2).stderr
    assert not (tmp_path / "runs").exists()


def test_a_model_that_cannot_be_driven_says_why_and_keeps_its_other_figures(orchestrate, zoo):
    [result] = results(orchestrate(zoo("llm_with_images"), *QUICK[2:], "--json"))
    assert result["generation"] is None and "cannot_generate" in codes(result)
    assert "more than tokens" in result["unmeasured"]["generation"] and result["latency_ms"]["median"] > 0


@pytest.mark.parametrize(
    ("quantization", "wrong", "status"),
    [(None, None, 0), (None, "token_ids", 1), ("int8", "token_ids", 0), ("int8", "logits", 1)],
)
def test_a_run_checks_the_exports_tokens_or_its_first_logits(
    orchestrate, zoo, tmp_path, quantization, wrong, status
):
    known, model = eager(zoo("llm_optimum")), shutil.copy(zoo("llm_optimum"), tmp_path / "net.pte")
    logits = np.array(known.pop("logits"), np.float32).reshape(1, -1)
    known["token_ids"][3] += wrong == "token_ids"
    export = {"sha256": hashlib.sha256(model.read_bytes()).hexdigest(), "dtype": "fp32", "generation": known}
    (tmp_path / "net.export.json").write_text(json.dumps({**export, "quantization": quantization}))
    np.savez(tmp_path / "net.inputs.npz", np.zeros((1, 2), int), np.arange(2))
    np.savez(tmp_path / "net.outputs.npz", -logits if wrong == "logits" else logits)
    [result] = results(orchestrate(model, *GENERATE, "--json", status=status))
    assert result["correctness"]["status"] == ("failed" if status else "passed")
    assert result["correctness"]["matching_tokens"] == [3 if wrong == "token_ids" else 12, 12]


@pytest.mark.parametrize(("floor", "is_met"), [("0.001 tok/s", True), ("1e12 tokens/s", False)])
def test_a_budget_on_a_rate_is_a_floor(orchestrate, zoo, tmp_path, floor, is_met):
    (tmp_path / "suite.yaml").write_text(f"models: [{zoo('llm_optimum')}]\nbudgets: {{decode_rate: {floor}}}")
    done = orchestrate(*GENERATE, "--out=run", status=(0, 1, 3))
    [result] = api.load_run(tmp_path / "run").results
    # A busy host may be what broke a budget, which then fails without being called a regression.
    broken = (1, None) if result.document["conditions"]["doubts"] else (3, True)
    assert (done.returncode, result.document["budgets"][0]["broken"]) == ((0, False) if is_met else broken)
    assert is_met or "limit at least" in " ".join(done.stdout.split())


def test_ab_takes_turns_inside_generation_and_says_where_the_tokens_part(orchestrate, zoo):
    sides = zoo("llm_executorch"), zoo("llm_optimum")
    done = orchestrate("ab", *sides, *GENERATE, *eager_prompt(sides[0]), "--json", status=(0, 3))
    document = json.loads(done.stdout)
    check(document)
    comparisons = {one["metric"]: one for one in document["comparisons"]}
    assert list(comparisons) == ["ttft", "prefill_rate", "decode_rate", "load", "peak_memory", "model_size"]
    del comparisons["model_size"]
    assert all(one["design"] == "turns" and one["ci95"] for one in comparisons.values())
    assert comparisons["prefill_rate"]["ratio"] == pytest.approx(1 / comparisons["ttft"]["ratio"])
    tokens = zip(*(eager(side)["token_ids"] for side in sides), strict=True)
    parting = next(place for place, (one, other) in enumerate(tokens) if one != other)
    assert comparisons["decode_rate"]["first_differing_token"] == parting
