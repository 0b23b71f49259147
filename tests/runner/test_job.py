"""The job and result contract."""

import os
import subprocess

import pytest

UNCOUNTED = {"warmup": None, "iterations": None}


def test_counts_are_exact_and_every_sample_is_kept(run_job, demo_model):
    ran = run_job(demo_model, warmup=3, iterations=7)
    result = ran.result
    assert (len(result["warmup_ns"]), len(result["latency_ns"])) == (3, 7)
    assert min(result["latency_ns"]) > 0 and result["first_inference_ns"] > 0
    assert result["load_ns"] == result["program_load_ns"] + result["method_load_ns"]
    assert result["peak_rss_bytes"] > demo_model.stat().st_size
    assert (ran.folder / "phase").read_text() == "done"


def test_a_budget_bounds_the_counts_from_both_sides(run_job, zoo):
    slow = run_job(zoo("mlp"), budget_s=1e-9, **UNCOUNTED).result
    assert (len(slow["warmup_ns"]), len(slow["latency_ns"])) == (0, 3)
    fast = run_job(zoo("mlp"), budget_s=500, max_iterations=50, **UNCOUNTED).result
    assert (len(fast["warmup_ns"]), len(fast["latency_ns"])) == (2000, 50)


def test_threads_follow_the_cpus_unless_given(run_job, demo_model):
    cpu = max(os.sched_getaffinity(0))
    pinned = run_job(demo_model, cpus=[cpu], threads=None).result
    assert (pinned["cpus"], pinned["threads"]) == ([cpu], 1)
    assert run_job(demo_model, threads=3, iterations=1).result["threads"] == 3


def test_the_deadline_ends_the_runner_and_leaves_a_result(run_job, demo_model):
    assert run_job(demo_model, iterations=10**9, deadline_s=0.05, status=124).result["timed_out"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"pass": "tea"}, 'no "tea" pass'),
        ({"cpus": [0, 1000]}, "cannot run on CPUs [0,1000]"),
        ({"cpus": [-1]}, "cannot run on CPUs"),
        ({"threads": 0}, "0 threads"),
        ({"iterations": "many"}, "where a whole number belongs"),
        ({"load_mode": "guess"}, "not read or mmap"),
        ({"files": {}}, 'no file for "model"'),
        ({"files": {"model": "absent"}}, "cannot open"),
        ({"files": {"model": "job.json"}}, "cannot load the model"),
        ({"method": 'é"\\\n😀'}, 'no method "é"\\\n😀"'),
        ({"method": "\udcff"}, 'no method "\ufffd"'),
    ],
)
def test_a_bad_job_gives_a_result_with_the_cause(run_job, demo_model, keys, cause):
    assert cause in run_job(demo_model, status=1, **keys).result["error"]


@pytest.mark.parametrize("kept", [0, 40, 3000, -100])
def test_a_cut_off_model_is_an_error_and_not_a_crash(run_job, demo_model, tmp_path, kept):
    cut = tmp_path / "cut.pte"
    cut.write_bytes(demo_model.read_bytes()[:kept])
    assert "cannot load" in run_job(cut, status=1).result["error"]


@pytest.mark.parametrize("text", ["", "[]", '{"id": "x"', '{"a": "\\u12"}', '{"a": 1} x', "[" * 10000])
def test_an_unreadable_job_gives_no_result(host_bundle, tmp_path, text):
    (tmp_path / "job.json").write_text(text)
    done = subprocess.run(
        [*host_bundle.command(str(host_bundle.root)), "job.json"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 2 and done.stderr
    assert not (tmp_path / "result.json").exists()
