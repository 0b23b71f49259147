"""Weights by their module, and the advice to map a table."""

import json
import shutil

import pytest

MIB = 1 << 20
TABLE = 16 * MIB


@pytest.fixture
def memory_of(orchestrate, tmp_path):
    def measure(model, *flags):
        out = tmp_path / "-".join(["run", *(str(flag)[-5:].replace("/", "") for flag in flags)])
        done = orchestrate(model, "--passes", "memory", *flags, "--json", "--out", out)
        return json.loads(done.stdout)["results"][0]

    return measure


def large_blocks(result):
    return sorted(
        block["name"] for block in result["memory"]["heap_peak"]["blocks"] if block["bytes"] >= TABLE
    )


@pytest.mark.parametrize("cache", ["off", "on"])
def test_a_tied_embedding_is_seen_to_be_held_three_times(zoo, memory_of, cache):
    result = memory_of(zoo("tied_table"), "--weight-cache", cache)
    assert large_blocks(result) == [
        "packed weights of head = table",
        "weights of head = table",
        "weights of table",
    ]
    peak = result["memory"]["rss_peak"]
    assert peak["explained_fraction"] > 0.95
    assert peak["categories"]["parameter"] == pytest.approx(2 * TABLE, abs=MIB)
    assert peak["categories"]["delegate"] == pytest.approx(TABLE, abs=MIB)


def test_without_an_etrecord_a_weight_goes_by_its_shape(zoo, memory_of, tmp_path):
    alone = shutil.copy(zoo("tied_table"), tmp_path / "alone.pte")
    assert all(name.endswith("float32[16384,256]") for name in large_blocks(memory_of(alone)))


@pytest.mark.parametrize(("cache", "copies"), [("off", 3), ("on", 1)])
def test_a_layer_that_is_called_three_times_is_packed_once_with_the_cache(zoo, memory_of, cache, copies):
    peak = memory_of(zoo("repeated_layer"), "--weight-cache", cache)["memory"]["heap_peak"]
    packed = [block for block in peak["blocks"] if block["name"] == "packed weights of float32[512,512]"]
    assert [block["category"] for block in packed] == ["delegate"] * copies
    assert peak["categories"]["delegate"] == pytest.approx(copies * MIB, abs=MIB / 2)


@pytest.mark.parametrize("name", ["lone_table", "tied_table"])
def test_mapping_a_table_saves_what_the_advice_says(zoo, memory_of, name):
    read, mapped = (memory_of(zoo(name), "--load-mode", mode) for mode in ("read", "mmap"))
    (advice,) = (piece for piece in read["advice"] if piece["code"] == "map_table")
    before, after = (result["memory"]["peak_rss_bytes"] for result in (read, mapped))
    assert advice["share"] * before == pytest.approx(before - after, rel=0.1)
    assert not mapped.get("advice")
