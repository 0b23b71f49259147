"""Each piece of advice is followed. The phone's clock counts instructions, so its times repeat."""

import json

CASES = {
    "advised_attention": ("fallback", "scaled_dot_product_attention in 0", "plain_attention"),
    "advised_fallback": ("fallback", "erf in 1", "delegated_gelu"),
    "advised_calls": ("many_delegate_calls", "Replace erf in", "one_call"),
    "advised_layout": ("layout_transposes", "for 0. Export it", "channels_last_image"),
    "advised_int8": ("quantize_pairs", "around prelu in 1", "int8_throughout"),
}


def advice(result):
    return {piece["code"]: piece["message"] for piece in result.get("advice", ())}


def test_following_advice_on_time_makes_a_model_faster(orchestrate, zoo, guest):
    models = [zoo(name) for before, (_, _, after) in CASES.items() for name in (before, after)]
    flags = ("--passes=trace", "--iterations=3", "--warmup=0", "--threads=1", "--device=phone", "--json")
    document = json.loads(orchestrate(*models, *flags, env=guest.env).stdout)
    results = {result["model"]: result for result in document["results"]}
    for before, (code, words, after) in CASES.items():
        assert words in advice(results[before])[code] and code not in advice(results[after]), before
        assert results[after]["profile"]["inference_ms"] < 0.9 * results[before]["profile"]["inference_ms"], (
            before
        )


def test_mapping_the_model_lowers_a_peak_that_loading_makes(orchestrate, zoo):
    flags = (zoo("advised_load"), "--passes=memory", "--threads=1", "--json")
    read, mapped = (
        json.loads(orchestrate(*flags, f"--load-mode={mode}").stdout)["results"][0]
        for mode in ("read", "mmap")
    )
    assert "--load-mode mmap" in advice(read)["load_peak"] and not advice(mapped)
    assert mapped["memory"]["peak_anonymous_bytes"] < 0.6 * read["memory"]["peak_anonymous_bytes"]
