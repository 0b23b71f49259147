import pytest

from orchestrator import api
from orchestrator.plan.model import Pair
from tests.support.synthetic_runs import synthetic_case, synthetic_run

QUICK = {"passes": ["timing"], "launches": 2, "iterations": 3, "warmup": 0, "threads": 1}


def test_a_loaded_run_has_figures_files_and_a_timeline(measured_run):
    folder, document = measured_run
    run = api.load_run(folder.path)
    [result] = run.results
    assert (run.run_id, run.document, run.ok) == (document["run_id"], document, True)
    assert (result.model, result.method, result.device) == ("demo", "forward", "local")
    assert result.latency_ci95_ms[0] <= result.latency_ms <= result.latency_ci95_ms[1]
    assert result.artifacts["trace"].is_file()
    assert api.MemoryCategory.DELEGATE in {event.category for event in result.memory_timeline()}


def test_a_benchmark_is_silent_and_returns_a_failure_as_a_result(zoo, tmp_path, capfd, orchestrate):
    models = zoo("mlp"), zoo("missing_operator")
    capfd.readouterr()
    run = api.benchmark(*models, devices="local", out=tmp_path / "run", stable_clocks=False, **QUICK)
    assert capfd.readouterr() == ("", "")
    good, bad = run.results
    assert good.document["latency_ms"]["samples"] == 6
    assert good.memory_timeline() is None
    assert (run.ok, bad.status, bad.latency_ms) == (False, "failed", None)
    assert "mystery" in bad.error
    orchestrate(*run.document["command"][1:], "--dry-run")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"thread": 2}, "Did you mean 'threads'"),
        ({"threads": 0}, "threads: .*at least 1"),
        ({}, "absent.pte"),
    ],
)
def test_bad_input_raises_before_a_run_exists(tmp_path, settings, message):
    with pytest.raises(api.UsageError, match=message):
        api.benchmark(tmp_path / "absent.pte", out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_a_regression_is_typed_and_not_ok(tmp_path):
    cases, latencies = [synthetic_case(0), synthetic_case(1, "new")], {"case-0": 2.0, "case-1": 3.0}
    synthetic_run(
        tmp_path / "run", cases, latency_ms=latencies, pairs=(Pair("case-0", "case-1"),), launches=20
    )
    run = api.load_run(tmp_path / "run")
    [latency] = [comparison for comparison in run.comparisons if comparison.metric == "latency"]
    assert (latency.verdict, latency.ratio, run.ok) == ("slower", pytest.approx(1.5, rel=0.01), False)
