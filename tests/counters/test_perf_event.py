"""The runner's own counters: software events on this machine, and a PMU on the lab's phone."""

import json
import platform

import pytest

from orchestrator.catalogue.events import parse_event
from orchestrator.readings.counts import Gap
from orchestrator.readings.runner_counts import runner_figure
from orchestrator.runfolder import Launch

FEW = ("--iterations", "3", "--warmup", "1")
PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def test_the_pools_threads_are_counted(measure, zoo, tmp_path):
    options = (
        "--threads",
        "2",
        "--iterations",
        "200",
        "--warmup",
        "0",
        "--counters",
        "task-clock,pagefaults",
    )
    result = measure(zoo("work_200"), "--passes", "counters", *options)
    [launch] = [Launch(path).result for path in tmp_path.glob("run/cases/*/raw/counters-*")]
    # The calling thread alone has about half of the process's time.
    assert 0.6 < sum(launch["counts"]["task-clock"]["per_inference"]) / launch["cpu_time_ns"] < 1.2
    assert result["counters"]["pagefaults"] < 5
    assert result["counter_details"]["task-clock"]["read_cost"] > 0
    assert "--counters" in result["unmeasured"]["counters.instructions"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs a processor that is not Arm's")
def test_an_arm_event_is_not_tried_on_another_processor(measure):
    result = measure("--passes", "counters", "--counters", "raw-l1d-cache,task-clock", "--threads=1", *FEW)
    assert result["counters"]["raw-l1d-cache"] is None and result["counters"]["task-clock"] > 0
    assert "Arm event" in result["unmeasured"]["counters.raw-l1d-cache"]


def test_a_phones_events_are_split_attributed_and_explained(measure, guest, zoo, tmp_path):
    # The guest's PMU has seven counters and two events, so more take other modes and spellings.
    hardware = ["instructions", "cycles", "r8", "r11", "r8:uk", "r11:uk", "cycles:uk", "raw-inst-retired"]
    asked = ",".join([*hardware, "cache-misses", "branches", "r3f", "task-clock"])
    options = ("--device", "phone", "--passes", "trace,counters", "--counters", asked, *FEW)
    result = measure(zoo("with_fallbacks"), *options, env=guest.env)

    counters, details = result["counters"], result["counter_details"]
    assert {details[event]["launch"] for event in hardware} == {0, 1}
    assert counters["raw-inst-retired"] == pytest.approx(counters["instructions"], rel=0.005)
    assert counters["ipc"] == counters["instructions"] / counters["cycles"]
    assert (counters["cache-misses"], counters["r3f"], result["status"]) == (None, None, "ok")
    assert "simpleperf list" in result["unmeasured"]["counters.cache-misses"]
    assert "no such counter" in result["unmeasured"]["counters.branches"]  # nor has the core Arm's own event
    assert "counted nothing" in result["unmeasured"]["counters.r3f"]

    operators = result["profile"]["operators"]
    assert {operator["kind"] for operator in operators} == {"kernel", "delegate"}
    total = sum(operator["counters"]["instructions"] for operator in operators)
    assert total == pytest.approx(counters["instructions"], rel=0.02)
    trace = json.loads((tmp_path / "run" / result["artifacts"]["trace"]).read_text())
    in_trace = {event.get("args", {}).get("instructions") for event in trace["traceEvents"]}
    assert {operator["counters"]["instructions"] for operator in operators} <= in_trace

    assert guest.phone.run(f"getprop security.perf_harden; cat {PARANOID}").stdout.split() == ["1", "3"]


def test_branches_are_counted_where_the_kernel_has_no_name_for_them(measure, guest, quirk, zoo, tmp_path):
    quirk("unnamed-branch-event")
    options = ("--device", "board", "--passes", "counters", "--counters", "branches", *FEW)
    assert measure(zoo("mlp"), *options, env=guest.env)["counters"]["branches"] > 0
    [launch] = map(Launch, tmp_path.glob("run/cases/*/raw/counters-*"))
    assert runner_figure(launch, parse_event("branches"), "linux").counted_as == "r21"


def test_simpleperf_steps_in_when_the_runner_is_forbidden(measure, guest, zoo, tmp_path):
    guest.phone.run("setprop security.perf_harden 0")
    guest.board.run(f"echo 3 >{PARANOID}")
    try:
        options = ("--passes", "counters", "--counters", "instructions", "--time-budget", "0.1")
        result = measure(zoo("mlp_portable"), "--device", "phone", *options, env=guest.env)
        assert guest.phone.run("getprop security.perf_harden").stdout.strip() == "0"
    finally:
        guest.phone.run("setprop security.perf_harden 1")
    [refused] = map(Launch, tmp_path.glob("run/cases/*/raw/counters-000"))
    assert refused.result["refused"]["instructions"]["kind"] == "forbidden"
    assert result["counter_details"]["instructions"]["source"] == "simpleperf"
    assert (
        result["counters"]["instructions"] > 4 * 32 * 64 / 4
    )  # the first layer's multiplications, four at once


@pytest.mark.parametrize(
    ("event", "reported", "advice"),
    [
        ("cycles", {"refused": {"cycles": {"kind": "forbidden", "detail": ""}}}, "perf_event_paranoid=2"),
        ("cs", {"refused": {"context-switches": {"kind": "forbidden", "detail": ""}}}, "paranoid=1"),
        ("r1b", {"refused": {"r1b": {"kind": "some_cores", "detail": "4,5"}}}, "--cpus 4,5"),
        ("cycles", {"refused": {"cycles": {"kind": "busy", "detail": ""}}}, "other profilers"),
        ("cycles", {"counts": {"cycles": {"per_inference": [5]}}, "fault": "taken"}, "measure again"),
        ("cycles", {"counts": {"cycles": {"per_inference": [0, 0]}}}, "real hardware"),
    ],
)
def test_a_count_that_cannot_be_trusted_is_a_gap_with_a_remedy(tmp_path, event, reported, advice):
    (tmp_path / "result.json").write_text(
        json.dumps({"refused": {}, "counts": {}, "fault": None, **reported})
    )
    figure = runner_figure(Launch(tmp_path), parse_event(event), "linux")
    assert isinstance(figure, Gap) and advice in figure.remedy
