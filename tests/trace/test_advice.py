"""Each piece of advice is followed. The phone's clock counts instructions, so its times repeat."""

import json

from orchestrator.analysis.trace.advice import advice as advice_on
from orchestrator.analysis.trace.modules import by_module, fallback_causes
from orchestrator.analysis.trace.replacements import REPLACEMENTS
from orchestrator.report import highlights
from tests.support.command import ANY_VERDICT

ON_THE_PHONE = ("--passes=trace", "--iterations=3", "--warmup=0", "--threads=1", "--device=phone", "--json")

CASES = {
    "advised_calls": ("many_delegate_calls", "split by erf in", "one_call"),
    "advised_layout": ("layout_transposes", "for conv2d in 0", "channels_last_image"),
    "advised_int8": ("quantize_pairs", "around prelu in 1", "int8_throughout"),
}


def advice(result):
    return {piece["code"]: piece["message"] for piece in result.get("advice", ())}


def test_following_advice_on_time_makes_a_model_faster(orchestrate, zoo, guest):
    models = [zoo(name) for before, (_, _, after) in CASES.items() for name in (before, after)]
    document = json.loads(orchestrate(*models, *ON_THE_PHONE, env=guest.env).stdout)
    results = {result["model"]: result for result in document["results"]}
    for before, (code, words, after) in CASES.items():
        assert words in advice(results[before])[code] and code not in advice(results[after]), before
        assert results[after]["profile"]["inference_ms"] < 0.9 * results[before]["profile"]["inference_ms"], (
            before
        )


def test_each_known_replacement_is_advised_and_takes_fewer_instructions(orchestrate, zoo, guest):
    methods = f"--method={','.join(one.name for one in REPLACEMENTS)}"
    done = orchestrate(zoo("replaceable"), zoo("replaced"), methods, *ON_THE_PHONE, env=guest.env)
    results = {(result["model"], result["method"]): result for result in json.loads(done.stdout)["results"]}
    alike = json.loads(zoo("replaced").with_name("alike.json").read_text())
    for one in REPLACEMENTS:
        before, after = results["replaceable", one.name], results["replaced", one.name]
        piece = before["advice"][0]
        assert one.change in piece["message"] and piece["source"].rpartition("/")[2] in piece["message"]
        assert piece["needs_training"] is not alike[one.name], one.name
        assert piece["operator"] not in [cause["torch_op"] for cause in after["profile"]["fallback_causes"]]
        saved = 1 - after["profile"]["inference_ms"] / before["profile"]["inference_ms"]
        assert 0.1 < saved <= piece["most_saved"] + 0.03, one.name


def synthetic_profile(*kernels):
    """Each kernel is its name, its PyTorch operator, its module and its share. A delegate has the rest."""
    rest = ("XnnpackBackend", None, "body", 1 - sum(kernel[3] for kernel in kernels))
    rows = [
        {"id": str(index), "name": name, "kind": "kernel" if called else "delegate", "children": []}
        | {"torch_ops": [called], "module": module, "source": f"/src/net.py:{index}", "share": share}
        | {"self_ms": share, "calls": 1}
        for index, (name, called, module, share) in enumerate((rest, *kernels))
    ]
    profile = {"operators": rows, "fallbacks": rows[1:], "inference_ms": 1.0}
    profile["by_module"] = by_module(profile)
    return {**profile, "fallback_causes": fallback_causes(profile)}


def test_a_fallback_is_added_up_over_its_modules():
    norms = [("aten::native_group_norm.out", "group_norm", name, 0.036) for name in "abcde"]
    profile = synthetic_profile(("aten::upsample_nearest2d.vec_out", "interpolate", "up", 0.15), *norms)
    first, second = advice_on(profile)
    assert first["message"] == (
        "18% of the time is group_norm in a and 4 other modules (net.py:2), on CPU kernels. "
        "Use BatchNorm2d, which merges into the convolution before it. "
        "That needs training again, and saves at most 18%."
    )
    assert second["operator"] == "interpolate"
    result = {"id": "0", "model": "net", "backends": ["XnnpackBackend"], "profile": profile, "unmeasured": {}}
    assert "mostly group_norm in a and 4 other modules, 18.0%" in " ".join(
        " ".join(highlights.render([result], 9)).split()
    )


def test_without_a_known_replacement_the_partitioners_reason_is_given():
    profile = synthetic_profile(("aten::add.out", "add", "block", 0.3))
    profile["operators"][1]["refusal"] = "Add node doesn't support alpha != 1"
    [piece] = advice_on(profile)
    assert "(net.py:1), on CPU kernels: Add node doesn't support alpha != 1. Write" in piece["message"]
    assert piece["needs_training"] is None


def test_a_language_models_prefill_gets_advice_and_its_attention_is_no_fallback(orchestrate, zoo):
    flags = ("--passes=trace", "--iterations=3", "--threads=1", "--prompt-tokens=48", "--json")
    [result] = json.loads(orchestrate(zoo("cubing_decoder"), *flags).stdout)["results"]
    [piece] = [piece for piece in result["advice"] if piece["operator"] == "pow"]
    assert piece["step"] == "prefill" and "% of prefill is pow" in piece["message"]
    for profile in (result["profile"], result["prefill"]["profile"]):
        assert "llama::custom_sdpa.out" in [row["name"] for row in profile["by_type"]]
        assert "llama::" not in json.dumps([profile["fallbacks"], profile["fallback_causes"]])


def test_ab_follows_an_embedding_that_was_quantized(orchestrate, zoo):
    flags = ("--passes=timing,trace", "--launches=2", "--iterations=3", "--threads=1", "--json")
    done = orchestrate("ab", zoo("two_tables"), zoo("two_tables_int8"), *flags, status=ANY_VERDICT)
    rows = json.loads(done.stdout)["comparisons"][0]["programs"]["differences"]
    found = {row["module"]: row["difference"] for row in rows}
    assert found["words"] == found["places"] and None not in found
    assert found["words"].startswith("aten::embedding.out -> quantized_decomposed::embedding_byte")


def test_mapping_the_model_lowers_a_peak_that_loading_makes(orchestrate, zoo):
    flags = (zoo("advised_load"), "--passes=memory", "--threads=1", "--json")
    read, mapped = (
        json.loads(orchestrate(*flags, f"--load-mode={mode}").stdout)["results"][0]
        for mode in ("read", "mmap")
    )
    assert "--load-mode mmap" in advice(read)["load_peak"] and not advice(mapped)
    assert mapped["memory"]["peak_anonymous_bytes"] < 0.6 * read["memory"]["peak_anonymous_bytes"]
