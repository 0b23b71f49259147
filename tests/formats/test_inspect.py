"""`orchestrate inspect`"""

import json


def test_it_lists_partitions_fallbacks_and_weights(orchestrate, zoo):
    model = json.loads(orchestrate("inspect", zoo("with_fallbacks"), "--json").stdout)
    [method] = model["methods"]
    assert method["inputs"] == method["outputs"] == [{"dtype": "float32", "shape": [8, 32]}]
    assert [part["operators"] for part in method["partitions"]] == [{"fully_connected": 2}] * 2
    assert method["fallbacks"] == {"aten::native_layer_norm.out": 2, "aten::cumsum.out": 2}
    # The two layer norms share their equal weights.
    assert model["weights"] == {"float32": 4 * (2 * (2 * 32 * 64 + 64 + 32) + 2 * 32)}
    assert method["planned_bytes"] > 0


def test_it_shows_bounds_constants_and_quantized_weights(orchestrate, zoo):
    text = " ".join(orchestrate("inspect", zoo("llm_executorch")).stdout.split())
    assert "at most" in text and "get_max_context_len = 48" in text and "Method get_" not in text
    assert "qint8 512 B" in orchestrate("inspect", zoo("int8_throughout")).stdout


def test_a_cut_file_is_refused(orchestrate, zoo, tmp_path):
    (tmp_path / "cut.pte").write_bytes(zoo("layered").read_bytes()[:-100])
    assert "is cut off" in orchestrate("inspect", "cut.pte", status=2).stderr
