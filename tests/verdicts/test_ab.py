"""`orchestrate ab` with the real runner. The rivals differ many times over, so noise cannot decide a test."""

import json
import os
import shutil
import signal
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from device_agents.shell.agent import ShellAgent
from orchestrator.catalogue.settings import Settings
from orchestrator.execute.display import for_standard_error
from orchestrator.pipeline import run as pipeline
from orchestrator.pipeline.documents import analyse
from orchestrator.plan.build import build_plan
from orchestrator.plan.model import Delivery
from orchestrator.plan.workload import Workload
from orchestrator.readings.terms import LAST_LOOK_NOTE
from orchestrator.runfolder import RunFolder
from tests.support.command import ANY_VERDICT, started, wait_until
from tests.support.synthetic_launches import codes

SHORT = ("--threads", 1, "--iterations", 30, "--warmup", 2)


@pytest.fixture
def ab(orchestrate, zoo):
    def run(base, new, *flags, launches=2, passes="timing", **options):
        models = [zoo(name) if isinstance(name, str) else name for name in (base, new) if name]
        counts = ("--launches", launches) if launches else ()
        words = (*SHORT, *counts, "--passes", passes, *flags, "--out", "run", "--json")
        return json.loads(orchestrate("ab", *models, *words, **options).stdout)

    return run


def timing_results(path):
    run = RunFolder.open(path)
    return [[launch.result for launch in run.of(case).launches("timing")] for case in run.plan.cases]


def test_a_slower_model_exits_3_and_its_operator_is_named(ab, tmp_path):
    document = ab("doubling", "slow_doubling", "--time-budget", 60, launches=None, passes="trace", status=3)
    latency = document["comparisons"][0]
    assert [one["metric"] for one in document["comparisons"]] == [
        "latency",
        "load",
        "peak_memory",
        "model_size",
    ]
    assert (latency["verdict"], latency["design"], latency["model"]) == ("slower", "turns", "slow_doubling")
    assert 2 < latency["ci95"][0] <= latency["ratio"] <= latency["ci95"][1]
    assert latency["launches"][0] >= 10
    assert latency["operators"][0]["name"] == "aten::sin.out"
    assert latency["outputs"] == {"agree": True, "max_abs_diff": 0, "sqnr_db": None, "reason": None}
    assert analyse(RunFolder.open(tmp_path / "run"))["comparisons"] == document["comparisons"]

    base, new = timing_results(tmp_path / "run")
    assert len({result["pid"] for result in base + new}) == 2 * len(base)
    assert all(result["cpus"] == base[0]["cpus"] for result in base + new)
    assert len(base[0]["cpus"]) == 1


def test_the_sides_take_turns_in_the_planned_order(ab, tmp_path):
    document = ab("work_100", None, "--base-threads", 2, "--new-threads", 3, status=ANY_VERDICT)
    assert [result["variant"]["threads"] for result in document["results"]] == ["2", "3"]
    assert [result["threads"] for result in document["results"]] == [2, 3]

    sides = [results[0] for results in timing_results(tmp_path / "run")]
    turns = sorted(
        (start, end, side)
        for side, result in enumerate(sides)
        for start, end in zip(result["turn_starts_ns"], result["turn_ends_ns"], strict=True)
    )
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(turns))
    assert "".join(str(side) for _, _, side in turns[::2]) == sides[0]["order"]
    assert [len(result["latency_ns"]) for result in sides] == [30, 30]


def test_a_waiting_sides_thread_pool_sleeps(ab):
    # The warning rests on the median launch, so one disturbed launch cannot decide this.
    document = ab("work_100", None, "--base-threads", 2, "--new-threads", 3, launches=9, status=ANY_VERDICT)
    latency = document["comparisons"][0]
    assert (latency["design"], latency["launches"]) == ("turns", [9, 9])
    assert "busy_while_waiting" not in codes(latency)


def test_different_answers_are_reported(ab):
    latency = ab("doubling", "tripling", status=ANY_VERDICT)["comparisons"][0]
    assert latency["outputs"]["agree"] is False
    assert latency["outputs"]["sqnr_db"] == pytest.approx(6.02, abs=0.01)
    assert "outputs_differ" in codes(latency)


def test_an_answer_beyond_the_given_tolerance_fails_and_cannot_win(ab):
    document = ab("slow_doubling", "tripling", "--min-sqnr", 30, launches=8, status=1)
    assert "differ from the base's" in document["results"][1]["error"]
    assert document["comparisons"][0]["ratio"] < 0.7
    assert "faster" not in [one["verdict"] for one in document["comparisons"]]


def test_infinities_cannot_win(ab):
    document = ab("slow_doubling", "dividing_by_zero", launches=8, status=1)
    assert "non_finite_outputs" in codes(document["results"][1])
    assert document["comparisons"][0]["verdict"] == "inconclusive"
    assert "NaN or infinity" in document["comparisons"][0]["reason"]


def test_sides_with_inputs_of_their_own_are_compared_on_the_bases(zoo, tmp_path):
    np.save(tmp_path / "ones.npy", np.ones((64, 64), np.float32))
    settings = Settings(passes=("timing",), launches=2, iterations=3, threads=1)
    base = Workload("base", zoo("doubling"), replace(settings, inputs=str(tmp_path / "ones.npy")))
    document = run_pair(base, Workload("new", zoo("tripling"), settings), tmp_path)
    assert document["comparisons"][0]["outputs"]["max_abs_diff"] == 1


def run_pair(base, new, folder):
    plan = build_plan([], {}, ("orchestrate", "ab"), Delivery(), pairs=[(base, new)])
    return pipeline.start(plan, folder / "run", for_standard_error()).document


@pytest.mark.parametrize(
    ("limit", "words"),
    [({"runs_together": False}, "one process"), ({"available_memory_bytes": 600_000}, "1 MB is available")],
)
def test_whole_launches_alternate_where_two_cannot_run_at_once(zoo, tmp_path, monkeypatch, limit, words):
    probe = ShellAgent.probe
    monkeypatch.setattr(ShellAgent, "probe", lambda agent: replace(probe(agent), **limit))
    settings = Settings(passes=("timing",), launches=8, iterations=30, warmup=2, threads=1)
    sides = (Workload(name, zoo(name), settings) for name in ("slow_doubling", "doubling"))
    document = run_pair(*sides, tmp_path)
    latency = document["comparisons"][0]
    assert (latency["design"], latency["verdict"]) == ("alternating", "faster")
    assert words in latency["warnings"][0]["message"]
    spans = sorted(
        (launch["started"], launch["seconds"])
        for result in document["results"]
        for launch in result["device_state"]["launches"]
        if launch["pass"] == "timing"
    )
    assert len(spans) == 16
    assert all(start + seconds <= later + 1e-3 for (start, seconds), (later, _) in pairwise(spans))


@pytest.mark.parametrize("model", ["filling_cache", "one_row_table"])
def test_a_side_that_has_to_start_over_takes_the_other_with_it(ab, tmp_path, model):
    assert ab("doubling", model, status=ANY_VERDICT)["comparisons"][0]["design"] == "turns"
    assert [len(results[0]["latency_ns"]) for results in timing_results(tmp_path / "run")] == [30, 30]


def test_a_model_that_cannot_load_fails_alone(ab):
    document = ab("mlp", "missing_operator", status=1)
    assert [result["status"] for result in document["results"]] == ["ok", "failed"]
    assert "zoo::mystery" in document["results"][1]["error"]
    assert {one["verdict"] for one in document["comparisons"] if one["metric"] != "model_size"} == {"missing"}


@contextmanager
def endless_pair(model, threads, folder):
    """Gives the command, and the process id of a side that has begun its turns."""
    flags = ("--passes", "timing", "--threads", threads, "--iterations", 5_000_000, "--out", "run", "--json")
    marker = os.urandom(8).hex()
    with started("ab", model, model, *flags, cwd=folder, env={"TEST_MARKER": marker}) as command:
        wait_until(lambda: len(list(folder.glob("run/cases/*/raw/.timing-000.partial"))) == 2)
        yield command, wait_until(lambda: measuring_runner(marker))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="this needs two cores")
def test_each_thread_keeps_to_a_core_of_its_own(zoo, tmp_path):
    with endless_pair(zoo("work_100"), 2, tmp_path) as (command, side):
        one, other = (os.sched_getaffinity(int(thread)) for thread in os.listdir(f"/proc/{side}/task"))
        command.terminate()
        command.communicate(timeout=60)
    assert len(one) == len(other) == 1
    assert one != other


def test_a_side_whose_partner_is_killed_ends_at_once(zoo, tmp_path):
    with endless_pair(zoo("work_100"), 1, tmp_path) as (command, side):
        os.kill(side, signal.SIGKILL)
        document = json.loads(command.communicate(timeout=60)[0])
    errors = sorted((result["error"] for result in document["results"]), key=lambda error: "SIGKILL" in error)
    assert "the other side of the pair ended" in errors[0]
    assert "SIGKILL" in errors[1]


def measuring_runner(marker):
    """A runner that inherited this test's marker, and has begun its turns."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (
                (process / "comm").read_text().startswith("ptebench-runner")
                and marker.encode() in (process / "environ").read_bytes()
                and (process / "cwd/phase").read_text().startswith("inference")
            ):
                return int(process.name)
    return None


def test_resume_keeps_whole_pairs_and_repeats_half_of_one(ab, orchestrate, tmp_path):
    ab("doubling", "slow_doubling", launches=8, status=3)
    before = timing_results(tmp_path / "run")
    run = RunFolder.open(tmp_path / "run")
    for case in run.plan.cases:
        (run.of(case).raw / "done.json").unlink()
    shutil.rmtree(run.of(run.plan.cases[1]).launch_path("timing", 7))
    orchestrate("ab", "--resume", "run", status=3)
    for old, new in zip(before, timing_results(tmp_path / "run"), strict=True):
        assert old[:7] == new[:7]
        assert old[7]["pid"] != new[7]["pid"]


def test_the_time_budget_ends_sampling(ab):
    document = ab("doubling", "doubling", "--time-budget", "1ms", launches=None, status=ANY_VERDICT)
    assert document["comparisons"][0]["launches"] == [2, 2]


def test_instructions_are_counted_on_a_phone(ab, guest):
    flags = ("--device", "phone", "--iterations", 3, "--warmup", 0)
    document = ab("mlp", "mlp_portable", *flags, passes="counters", env=guest.env, status=3)
    instructions = next(one for one in document["comparisons"] if one["metric"] == "instructions")
    assert instructions["verdict"] == "slower"
    assert instructions["design"] == "turns"
    assert instructions["ci95"][1] / instructions["ci95"][0] < 1.05


@pytest.mark.parametrize(
    ("models", "flags", "words"),
    [
        ((), (), "two models"),
        (("mlp",), (), "--new-threads"),
        (("mlp", "two_methods"), (), "no method 'forward'"),
        (("mlp", "mlp"), ("--threshold", "-3"), "negative"),
    ],
)
def test_bad_usage(orchestrate, zoo, models, flags, words):
    assert words in orchestrate("ab", *map(zoo, models), *flags, status=2).stderr


def test_resuming_stops_at_the_look_that_the_run_stopped_at(ab, orchestrate, tmp_path):
    before = ab("doubling", "slow_doubling", "--time-budget", 60, launches=None, status=3)["comparisons"]
    run = RunFolder.open(tmp_path / "run")
    for case in run.plan.cases:
        (run.of(case).raw / "done.json").unlink()
    (run.of(run.plan.cases[1]).raw / f"{LAST_LOOK_NOTE}.json").unlink()
    assert (
        json.loads(orchestrate("ab", "--resume", "run", "--json", status=3).stdout)["comparisons"] == before
    )
