"""The memory pass as a user meets it."""

import json
import shutil
import subprocess
import sys

import pytest

from orchestrator.pipeline.documents import analyse
from orchestrator.runfolder import RunFolder
from tests.support.synthetic_launches import as_if_measured

MIB = 1 << 20
WEIGHTS = 8 * MIB
in_group = pytest.mark.xdist_group("memory_pass")


def assert_explained(memory, weights=WEIGHTS):
    peak = memory["rss_peak"]
    assert peak["bytes"] == memory["peak_rss_bytes"]
    assert (
        peak["bytes"] == peak["baseline_bytes"] + sum(peak["categories"].values()) + peak["unexplained_bytes"]
    )
    assert min(peak["categories"].values()) >= 0
    assert peak["explained_fraction"] >= 0.95
    assert peak["categories"]["parameter"] >= weights / 2
    assert peak["categories"]["delegate"] >= weights
    assert peak["blocks"][0]["bytes"] == pytest.approx(weights / 2, rel=0.02)
    assert peak["blocks"][0]["owner"] == "XnnpackBackend init #0"
    assert memory["heap_peak"]["bytes"] == memory["peak_heap_bytes"]


def reanalysed(run, orchestrate, tmp_path, change):
    """The result of a copy of the run, after `change(launch folder)`."""
    copy = shutil.copytree(run.path, tmp_path / "copy")
    change(next(copy.glob("cases/*/raw/memory-000")))
    as_if_measured(copy)
    orchestrate("report", copy, "--reanalyse")
    return json.loads((copy / "result.json").read_text())["results"][0]


def without_tracer(launch):
    result = json.loads((launch / "result.json").read_text())
    result["memory"]["tracer"] = False
    (launch / "result.json").write_text(json.dumps(result))


@in_group
def test_a_delegates_packed_weights_explain_what_the_plan_does_not(measure_memory):
    run = measure_memory("heavy_weights")
    memory = run.memory
    assert memory["planned_bytes"] == pytest.approx(2 * 1024 * 4, abs=128)
    assert memory["heap_exact"]
    assert memory["load"]["peak_heap_bytes"] > memory["inference"]["peak_heap_bytes"] > WEIGHTS
    assert memory["rss_peak"]["phase"] == "method_load"
    assert_explained(memory)
    assert "heap_grows" not in run.warnings
    for text in ("delegate", "parameter", "unexplained", "XnnpackBackend init #0"):
        assert text in run.stdout


@in_group
def test_mapping_the_model_moves_its_weights_from_anonymous_to_mapped_memory(measure_memory):
    read, mapped = (
        measure_memory("heavy_weights").memory,
        measure_memory("heavy_weights", "--load-mode", "mmap").memory,
    )
    assert (read["load_mode"], mapped["load_mode"]) == ("read", "mmap")
    moved = read["heap_peak"]["categories"]["parameter"]
    for figure, sign in (("peak_heap_bytes", -1), ("peak_anonymous_bytes", -1), ("peak_mapped_bytes", 1)):
        assert mapped["load"][figure] - read["load"][figure] == pytest.approx(sign * moved, abs=MIB)
    assert_explained(mapped)


@in_group
def test_weights_from_a_ptd_file_are_parameters(measure_memory):
    categories = measure_memory("mlp_external").memory["heap_peak"]["categories"]
    assert categories["parameter"] == pytest.approx((32 * 64 + 64 + 64 * 8 + 8) * 4, abs=256)


@in_group
def test_a_pass_that_starts_over_records_only_its_last_attempt(measure_memory):
    run = measure_memory("one_row_table")
    assert run.folder.launches("memory")[0].result["adapted"]
    assert [event.action for event in run.events() if event.block.name.startswith("weights")] == ["create"]
    assert run.memory["heap_peak"]["bytes"] == run.memory["peak_heap_bytes"]


READ_WITH_EXECUTORCH = """
import json, sys
from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc
blocks = deserialize_from_etdump_flatcc(open(sys.argv[1], "rb").read()).run_data
print(json.dumps([
    [block.name, block.allocators[use.allocator_id - 1].name, use.allocation_size]
    for block in blocks for event in block.events if (use := event.allocation_event)
]))
"""


@in_group
def test_the_etdump_holds_the_runtimes_allocators(measure_memory):
    run = measure_memory("probe", probe="functions")
    logged = json.loads(
        subprocess.check_output([sys.executable, "-c", READ_WITH_EXECUTORCH, run.artifact("memory_etdump")])
    )
    assert ["Default", "planned arenas", run.memory["planned_bytes"]] in logged
    assert ["Execute", "temp allocator", 10010] in logged
    assert {"program data", "method allocator"} < {allocator for _, allocator, _ in logged}


@in_group
def test_a_runner_that_cannot_watch_allocations_samples_the_heap(measure_memory):
    exact, run = measure_memory("heavy_weights").memory, measure_memory("heavy_weights", program="default")
    sampled = run.memory
    assert not sampled["heap_exact"]
    assert sampled["peak_heap_bytes"] == pytest.approx(exact["peak_heap_bytes"], rel=0.05)
    assert sampled["peak_rss_bytes"] == pytest.approx(exact["peak_rss_bytes"], abs=MIB)
    assert sampled["heap_peak"]["bytes"] == sampled["peak_heap_bytes"]
    for category in ("parameter", "delegate"):
        assert sampled["heap_peak"]["categories"][category] == pytest.approx(
            exact["heap_peak"]["categories"][category], rel=0.05
        )
    assert sampled["rss_peak"] is None
    assert "samples" in run.result["unmeasured"]["memory.rss_peak"]


@in_group
def test_with_no_tracer_either_only_process_memory_is_known(measure_memory, orchestrate, tmp_path):
    run = measure_memory("heavy_weights", program="default")
    result = reanalysed(run, orchestrate, tmp_path, without_tracer)
    assert result["memory"]["peak_rss_bytes"] == run.memory["peak_rss_bytes"]
    for figure in ("peak_heap_bytes", "heap_peak"):
        assert result["memory"][figure] is None
        assert "event tracer" in result["unmeasured"][f"memory.{figure}"]


@in_group
@pytest.mark.parametrize("file", ["memory_events.bin", "memory_peak.bin"])
@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[::-1]], ids=["cut", "garbled"])
def test_a_damaged_file_fails_the_result_and_keeps_the_peaks(measure_memory, tmp_path, file, damage):
    run = measure_memory("heavy_weights")
    copy = shutil.copytree(run.path, tmp_path / "copy")
    damaged = next(copy.glob(f"cases/*/raw/memory-000/{file}"))
    damaged.write_bytes(damage(damaged.read_bytes()))
    (copy / "result.json").unlink()
    result = analyse(RunFolder.open(copy))["results"][0]
    assert "damaged" in result["error"]
    assert result["memory"]["peak_heap_bytes"] == run.memory["peak_heap_bytes"]


def test_it_works_on_the_phone_and_the_board(guest, zoo, orchestrate, tmp_path):
    devices = ("--device", "phone", "--device", "board")
    done = orchestrate(
        zoo("light_weights"),
        *devices,
        "--passes",
        "memory",
        "--json",
        "--out",
        tmp_path / "run",
        env=guest.env,
    )
    results = json.loads(done.stdout)["results"]
    assert [result["device"] for result in results] == ["phone", "board"]
    for result in results:
        assert result["memory"]["heap_exact"]
        assert_explained(result["memory"], weights=2 * MIB)
