"""The tracker inside the real runner, against a kernel whose use of memory is known."""

import shutil
import subprocess

import pytest

from tests.support.memory.runners import heaptrack_peak, real_runner
from tests.support.needs import unavailable

pytestmark = pytest.mark.xdist_group("memory_tracker")

MIB = 1 << 20
PROBE_CALL = "memory_probe::act.out #1"


def test_every_allocation_function_is_seen_with_its_owner(measure_memory):
    events = measure_memory("probe", probe="functions").events()
    for size in range(10001, 10012):
        # The temp allocator may add room for alignment.
        wanted = range(size, size + 17) if size == 10010 else [size]
        found = [
            event
            for event in events
            if event.bytes in wanted and event.block.name.startswith("temp") == (size == 10010)
        ]
        repeats = 2 if size == 10009 else 1  # a failed realloc gives the block back
        assert [event.action for event in found] == ["create", "destroy"] * repeats, size
        assert {(event.block.owner, event.block.phase, event.category) for event in found} == {
            (PROBE_CALL, "first_inference", "temporary")
        }
        assert ("worker thread" in found[0].block.name) == (size == 10011)
    assert not [event for event in events if event.bytes == 10012], "a forked child wrote to the log"


def test_anonymous_mappings_are_heap_and_can_be_cut_and_moved(measure_memory):
    run = measure_memory("probe", probe="functions")
    changes = [
        event.bytes // MIB * (1 if event.action == "create" else -1)
        for event in run.events()
        if event.block.kind == "anonymous_map"
    ]
    assert changes[:4] == [7, -7, 1, 2]
    assert sorted(changes[4:6]) == [-2, -1]
    assert changes[6:] == [3, -3, 5, -5]  # and nothing for the reservation
    assert 7 * MIB < run.memory["peak_heap_bytes"] < 8 * MIB


def test_a_spike_inside_one_call_is_the_peak_and_only_touched_pages_are_resident(measure_memory):
    memory = measure_memory("probe", probe="spike").memory
    assert memory["inference"]["peak_heap_bytes"] - memory["load"]["peak_heap_bytes"] == pytest.approx(
        40 * MIB, abs=4096
    )
    assert memory["inference"]["peak_anonymous_bytes"] - memory["load"][
        "peak_anonymous_bytes"
    ] == pytest.approx(24 * MIB, abs=2 * MIB)
    assert memory["heap_peak"]["bytes"] == memory["peak_heap_bytes"]
    for peak, size in ((memory["heap_peak"], 40 * MIB), (memory["rss_peak"], 24 * MIB)):
        assert (peak["phase"], peak["owner"]) == ("steady_state", PROBE_CALL)
        assert peak["categories"]["temporary"] == pytest.approx(size, abs=2 * MIB)
        assert peak["blocks"][0]["owner"] == PROBE_CALL


def test_memory_taken_behind_the_c_librarys_back_is_unexplained(measure_memory):
    peak = measure_memory("probe", probe="hidden").memory["rss_peak"]
    assert peak["unexplained_bytes"] == pytest.approx(16 * MIB, abs=MIB)
    assert peak["explained_fraction"] < 0.25


def test_a_heap_that_grows_with_every_inference_is_a_warning(measure_memory):
    run = measure_memory("probe", probe="leak")
    assert run.memory["heap_growth_per_inference_bytes"] == 5000
    assert PROBE_CALL in run.warnings["heap_grows"]["message"]
    assert "5,000 bytes" in " ".join(run.stdout.split())


def test_a_cache_that_fills_early_is_no_leak(measure_memory):
    run = measure_memory("probe", probe="cache")
    assert run.memory["heap_growth_per_inference_bytes"] == 0
    assert "heap_grows" not in run.warnings


def test_a_full_buffer_is_reported_and_the_peaks_stay_exact(measure_memory):
    whole = measure_memory("probe", probe="churn", blocks=5000)
    cut = measure_memory("probe", "--memory-events", "1000", probe="churn", blocks=5000)
    assert whole.memory["dropped_events"] == 0
    assert "memory_events_dropped" not in whole.warnings
    assert cut.memory["dropped_events"] > 40_000
    assert "--memory-events" in cut.warnings["memory_events_dropped"]["remedy"]
    assert cut.memory["peak_heap_bytes"] == pytest.approx(whole.memory["peak_heap_bytes"], abs=256)
    for peak in ("heap_peak", "rss_peak"):
        assert cut.memory[peak] is None
        assert "full" in cut.result["unmeasured"][f"memory.{peak}"]


def test_the_trackers_own_memory_is_left_out(measure_memory):
    # The table for this many blocks is larger than the blocks, and so is the log.
    blocks = 70_000
    flags = ("--passes", "timing,memory", "--launches", "1", "--iterations", "1", "--warmup", "0")
    run = measure_memory("probe", *flags, "--memory-events", "150000", probe="churn", blocks=blocks)
    memory = run.memory
    heap_growth = memory["inference"]["peak_heap_bytes"] - memory["load"]["peak_heap_bytes"]
    assert heap_growth == pytest.approx(blocks * (100 + 8), abs=4096)
    untracked = measure_memory("probe", *flags, program="default", probe="churn", blocks=blocks)
    kernels_peak = untracked.folder.launches("timing")[0].result["peak_rss_bytes"]
    assert memory["peak_rss_bytes"] == pytest.approx(kernels_peak, abs=MIB)


def test_only_the_memory_program_replaces_malloc():
    bundle = real_runner()

    def defined(program):
        return subprocess.check_output(
            ["nm", "-D", "--defined-only", bundle.root / bundle.programs[program]], text=True
        ).split()

    assert {"malloc", "free", "mmap"} <= set(defined("memory"))
    assert not {"malloc", "free", "mmap"} & set(defined("default"))


def test_the_peak_heap_is_within_two_percent_of_heaptracks(measure_memory, zoo, tmp_path):
    if not shutil.which("heaptrack"):
        unavailable("heaptrack is not installed")
    result = measure_memory("heavy_weights").result
    theirs = heaptrack_peak(zoo("heavy_weights"), result["threads"], tmp_path / "heaptrack")
    assert result["memory"]["peak_heap_bytes"] == pytest.approx(theirs, rel=0.02)
