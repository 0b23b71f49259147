"""This machine, with its last core parked as a Snapdragon parks its big ones."""

import json
import os

import pytest

from orchestrator.runfolder import Launch
from tests.support.command import ANY_VERDICT
from tests.support.lab.process import Unavailable
from tests.support.lab.quirks import parked_cores
from tests.support.needs import unavailable
from tests.support.synthetic_launches import codes

BRIEF = ("--launches", "2", "--iterations", "5", "--warmup", "1")
REFUSING = {"LAB_PARKED_REFUSES": "always"}


@pytest.fixture(scope="module")
def parked(tmp_path_factory):
    try:
        return parked_cores(tmp_path_factory.mktemp("shim")) | {
            "ORCHESTRATE_RUNNER_ENV": "LAB_PARKED_REFUSES"
        }
    except Unavailable as reason:
        unavailable(str(reason))


@pytest.fixture
def cores():
    return sorted(os.sched_getaffinity(0))


@pytest.fixture
def park(parked, monkeypatch):
    def preload(**switches):
        for name, value in {**parked, **switches}.items():
            monkeypatch.setenv(name, value)

    return preload


def launch_results(folder, name="*"):
    return [Launch(path).result for path in sorted(folder.glob(f"run/cases/*/raw/{name}-[0-9]*"))]


def test_threads_are_chosen_from_the_cores_that_exist(run_job, zoo, park, cores):
    model = zoo("mlp")
    awake = run_job(model, threads=None).result
    park()
    result = run_job(model, threads=None).result
    assert (result["threads"], result["cpus"]) == (awake["threads"], cores)
    assert (awake["at_end"]["parked_cpus"], result["at_end"]["parked_cpus"]) == ([], cores[-1:])


def test_a_parked_core_that_refuses_is_woken_or_named(run_job, demo_model, park, cores):
    park(**REFUSING)
    assert "has parked CPUs" in run_job(demo_model, cpus=cores[-1:], status=1).result["error"]
    assert run_job(demo_model, cpus=cores[-1:], cpus_optional=True).result["cpus"] == cores
    park(LAB_PARKED_REFUSES="3")
    assert run_job(demo_model, cpus=cores[-1:]).result["cpus"] == cores[-1:]


@pytest.mark.parametrize("kernel", [{}, REFUSING], ids=["hiding", "refusing"])
def test_big_cores_and_the_default_counters_work(measure, zoo, parked, cores, kernel, tmp_path):
    options = ("--cpus", "big", "--passes", "timing,counters", *BRIEF)
    result = measure(zoo("work_200"), *options, env={**parked, **kernel})
    assert result["status"] == "ok" and result["counters"]["task-clock"] > 0
    is_short = cores[-1] in result["cpus"] and result["threads"] > 1
    assert ("parked_cores" in codes(result)) == is_short
    assert {launch["threads"] for launch in launch_results(tmp_path)} == {len(result["cpus"])}


def test_a_core_that_wakes_later_is_counted(run_job, zoo, park, cores):
    """The core seems parked throughout, and yet the pool's second thread works there."""
    model = zoo("work_200")
    park()
    clock = {"name": "task-clock", "type": 1, "config": "1"}
    job = {"pass": "counters", "events": [clock], "cpus": cores[-2:], "threads": 2, "warmup": 0}
    result = run_job(model, **job, iterations=200).result
    assert result["fault"] is None
    assert sum(result["counts"]["task-clock"]["per_inference"]) > 0.6 * result["cpu_time_ns"]


@pytest.mark.parametrize("kernel", [{}, REFUSING], ids=["hiding", "refusing"])
@pytest.mark.parametrize("flags", [(), ("--threads", "1")], ids=["plain", "one-thread"])
def test_ab_works(orchestrate, zoo, parked, kernel, flags):
    words = ("ab", zoo("mlp"), zoo("mlp"), "--passes", "timing", *BRIEF, *flags, "--json")
    document = json.loads(orchestrate(*words, env={**parked, **kernel}, status=ANY_VERDICT).stdout)
    assert [result["status"] for result in document["results"]] == ["ok", "ok"]
    assert (document["comparisons"][0]["design"], document["comparisons"][0]["launches"]) == ("turns", [2, 2])


def test_the_first_launch_settles_a_cases_threads(measure, zoo, program_on_path, cores, tmp_path):
    """`simpleperf` here takes all cores but one away from the launches that it starts."""
    confining = f'while [ "$1" != sh ]; do shift || exit 0; done 2>/dev/null; exec taskset -c {cores[0]} "$@"'
    env = program_on_path("simpleperf", f'case "$*" in *record*) ;; *) exit 0 ;; esac\n{confining}')
    options = ("--passes", "timing,counters", "--counter-source", "simpleperf", "--counters", "task-clock")
    result = measure(zoo("mlp"), *options, *BRIEF, "--time-budget", "0.05", env=env)
    confined = launch_results(tmp_path, "counters")
    assert [(one["threads"], one["cpus"]) for one in confined] == [(result["threads"], cores[:1])] * 2
