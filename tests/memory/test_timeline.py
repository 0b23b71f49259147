"""The flat timeline of real runs, and the files made from it."""

import gzip
import json
import subprocess
import sys
from collections import Counter
from itertools import pairwise

import pytest

from orchestrator.analysis.memory import views
from orchestrator.analysis.memory.recording import read_recording

pytestmark = pytest.mark.xdist_group("memory_timeline")

SIGN = {"preexisting": 1, "create": 1, "increment_version": 0, "destroy": -1}


def totals(events):
    total = 0
    for event in events:
        total += SIGN[event.action] * event.bytes
        yield total


def spans(run, category):
    trace = json.loads(run.artifact("trace").read_text())["traceEvents"]
    return [event for event in trace if event.get("cat") == category]


@pytest.mark.parametrize(
    "model", ["plan_delegated", "plan_stateful", "plan_dynamic", "with_condition", "with_loop"]
)
def test_blocks_are_made_once_and_nothing_is_counted_twice(measure_memory, model):
    run = measure_memory(model)
    events, live = run.events(), {}
    for event in events:
        if event.action in ("create", "preexisting"):
            assert event.block not in live
            live[event.block] = event.bytes
        else:
            assert live[event.block] == event.bytes
            if event.action == "destroy":
                del live[event.block]
        assert event.bytes >= 0
        assert (event.time_ns == -1) == (event.action == "preexisting")
    assert all(earlier.time_ns <= later.time_ns for earlier, later in pairwise(events))

    # The runner counts the peak for itself, and knows nothing of tensors.
    assert max(totals(events)) == run.memory["peak_heap_bytes"]
    in_arenas = list(totals(event for event in events if event.block.kind in ("tensor", "idle_arena")))
    assert max(in_arenas) == in_arenas[-1] == pytest.approx(run.memory["planned_bytes"], abs=16)
    assert {event.category for event in events if event.block.kind == "tensor"} >= {"input", "activation"}


def test_tensors_are_created_when_their_call_begins(measure_memory):
    run = measure_memory("plan_delegated")
    begins = {
        (f"{call['name']} #{call['args']['instruction']}", round(call["ts"] * 1000))
        for call in spans(run, "memory_call")
    }
    made = [event for event in run.events() if event.action == "create" and event.category == "activation"]
    assert len(made) > 100
    assert {(event.block.owner, event.time_ns) for event in made} <= begins


def test_state_lasts_and_each_inference_makes_a_new_version(measure_memory):
    run = measure_memory("plan_stateful")
    state = [event for event in run.events() if event.category == "state"]
    inferences = len([phase for phase in spans(run, "phase") if "load" not in phase["name"]])
    assert [event.action for event in state] == ["create"] + ["increment_version"] * inferences
    assert {event.bytes for event in state} == {32 * 32 * 4}


def test_only_the_calls_that_ran_make_tensors(measure_memory):
    def made(model):
        events = measure_memory(model).events()
        owners = (
            event.block.owner for event in events if event.action == "create" and event.block.kind == "tensor"
        )
        return Counter(owner and owner.split(".")[0] for owner in owners)

    branch, loop = made("with_condition"), made("with_loop")
    assert branch["aten::sin"] == branch[None] > 0
    assert branch["aten::exp"] == 0
    assert loop["aten::sin"] == 3 * loop[None] > 0


def test_the_raw_form_is_pytorchs(measure_memory):
    run = measure_memory("plan_stateful")
    index = {"parameter": 0, "state": 1, "input": 2, "temporary": 3, "activation": 4, "runtime": 7}
    signs = {"preexisting": [1], "create": [1], "increment_version": [-1, 1], "destroy": [-1]}
    expected = [
        [event.time_ns, list(signs).index(event.action) + 1, sign * event.bytes, index[event.category]]
        for event in run.events()
        for sign in signs[event.action]
    ]
    assert json.loads(gzip.decompress(run.artifact("memory_timeline_raw").read_bytes())) == expected
    assert {row[1] for row in expected} == {1, 2, 3, 4}


SUMMED_BY_PYTORCH = """
import json, sys, types, torch
from torch.profiler import _memory_profiler as profiler
cpu = torch.device("cpu")
keys = [profiler.TensorKey(cpu, index, profiler._Storage(index, index)) for index in range(8)]
raw = json.load(open(sys.argv[1]))
rows = [(t, profiler.Action(action), (keys[index], 0), abs(size)) for t, action, size, index in raw]
by_index = {index: category for category, index in profiler._CATEGORY_TO_INDEX.items()}
categories = types.SimpleNamespace(get=lambda key, _: by_index[key.id])
profile = types.SimpleNamespace(timeline=rows, _categories=categories)
profiler.MemoryProfileTimeline(profile).export_memory_timeline(sys.argv[2], "cpu")
"""


def test_the_summed_form_is_what_pytorch_makes_of_the_same_events(measure_memory, tmp_path):
    run = measure_memory("plan_delegated")
    run.timeline().export_raw(tmp_path / "raw.json")
    subprocess.run(
        [sys.executable, "-c", SUMMED_BY_PYTORCH, tmp_path / "raw.json", tmp_path / "summed.json"], check=True
    )
    assert json.loads(run.artifact("memory_timeline").read_text()) == json.loads(
        (tmp_path / "summed.json").read_text()
    )


def test_the_trace_has_counters_under_the_operators_of_the_same_pass(measure_memory):
    run = measure_memory("plan_delegated")
    trace = json.loads(run.artifact("trace").read_text())["traceEvents"]
    counters = [event for event in trace if event["ph"] == "C" and event["name"] == "memory"]
    calls, phases = spans(run, "memory_call"), spans(run, "phase")
    assert len({event["pid"] for event in counters + calls + phases}) == 1
    assert max(sum(event["args"].values()) for event in counters) == run.memory["peak_heap_bytes"]
    assert "XnnpackBackend" in {call["name"] for call in calls}
    assert [phase["name"] for phase in phases[:4]] == [
        "program load",
        "method load",
        "first inference",
        "steady state",
    ]
    for call in calls:
        assert any(
            p["ts"] <= call["ts"] and call["ts"] + call["dur"] <= p["ts"] + p["dur"] + 1e-3 for p in phases
        )


def test_the_chart_is_bounded_and_keeps_the_peak(measure_memory, monkeypatch):
    run = measure_memory("plan_delegated")
    launch = run.folder.launches("memory")[0]
    monkeypatch.setattr(views, "_CHART_POINTS", 20)
    chart = views.chart(read_recording(launch.path, launch.result["memory"], None, []), [])
    assert 2 < len(chart["times_ms"]) <= 20
    assert max(map(sum, zip(*chart["series"].values(), strict=True))) == run.memory["peak_heap_bytes"]
