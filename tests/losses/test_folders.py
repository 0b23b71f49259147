"""Artifact filters remove raw files. The figures that a run stored must outlive them."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from orchestrator.analysis import timing
from orchestrator.pipeline.documents import analyse
from tests.support.command import QUICK, ROOT
from tests.support.needs import unavailable
from tests.support.synthetic_runs import synthetic_case, synthetic_run


def remove(run, pattern):
    paths = list(run.glob(pattern))
    assert paths
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def cut(run, pattern):
    path = next(run.glob(pattern))
    path.write_bytes(path.read_bytes()[:40])


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


@pytest.fixture(params=["this release", "format 1"])
def run(request, measured_run, tmp_path):
    if request.param == "this release":
        return shutil.copytree(measured_run[0].path, tmp_path / "run")
    with zipfile.ZipFile(ROOT / "tests/stored/run-format-1.zip") as archive:
        archive.extractall(tmp_path / "run")
    (tmp_path / "run/report.html").write_text("drawn from every file")
    return tmp_path / "run"


@pytest.mark.parametrize(
    ("harm", "pattern", "named"),
    [
        (remove, "cases", "-000/outcome.json"),
        (remove, "**/*.etdump", "trace.etdump"),
        (remove, "cases/*/raw/timing-001", "timing-001/"),
        (remove, "cases/*/raw/timing-*", "timing-000/"),
        (remove, "cases/*/raw/program.bin", "program.bin"),
        (remove, "**/memory_events.bin", "memory_events.bin"),
        (cut, "cases/*/raw/timing-001/result.json", "timing-001/result.json"),
        (cut, "cases/*/raw/trace-000/trace.etdump", "trace.etdump"),
    ],
)
def test_a_report_changes_nothing_and_names_what_is_gone(orchestrate, run, harm, pattern, named):
    harm(run, pattern)
    before = contents(run)
    said = "".join(orchestrate("report", run, "--reanalyse").stdout.split())
    assert contents(run) == before
    assert named in said
    assert "storedfiguresstand" in said and "FAILED" not in said


def test_a_plain_report_notices_too_and_an_output_file_leaves_the_run_alone(orchestrate, run):
    remove(run, "cases/*/raw/timing-001")
    before = contents(run)
    assert "timing-001" in orchestrate("report", run).stdout
    assert "timing-001" in orchestrate("report", run, "--reanalyse", "--json", "-o", "copy.json").stderr
    assert contents(run) == before
    copy, stored = (json.loads(path.read_bytes()) for path in (run.parent / "copy.json", run / "result.json"))
    assert copy["results"][0]["latency_ms"] == stored["results"][0]["latency_ms"]


def test_without_stored_figures_lost_launches_are_a_failure_that_resume_mends(orchestrate, zoo, tmp_path):
    orchestrate(zoo("mlp"), *QUICK, "--out=run")
    remove(tmp_path / "run", "cases/*/raw/timing-*")
    remove(tmp_path / "run", "result.json")
    [result] = json.loads(orchestrate("report", "run", "--json").stdout)["results"]
    assert result["status"] == "failed" and "timing-000" in result["error"]
    [result] = json.loads(orchestrate("--resume=run", "--json").stdout)["results"]
    assert (result["status"], result["latency_ms"]["launches"]) == ("ok", 2)


def test_a_merge_keeps_the_figures_of_runs_without_raw_files(orchestrate, tmp_path):
    medians = []
    for serial in (1, 2):
        run, document = synthetic_run(tmp_path / f"shard{serial}", serial=serial)
        medians.append(document["results"][0]["latency_ms"]["median"])
        remove(run.path, "cases")
    merged = json.loads(orchestrate("merge", "shard1", "shard2", "--out=all", "--json").stdout)
    assert [result["latency_ms"]["median"] for result in merged["results"]] == medians


@pytest.mark.parametrize("newer", [{"format": 2}, {"ptebench": "99.0.0"}])
def test_a_later_releases_result_is_left_alone(orchestrate, tmp_path, newer):
    run, document = synthetic_run(tmp_path / "run")
    (run.path / "result.json").write_text(json.dumps({**document, **newer}))
    before = contents(run.path)
    for flags in ((), ("--reanalyse",)):
        done = orchestrate("report", "run", *flags)
        assert "2.00 ms" in done.stdout and ("format 2" in done.stderr) == ("format" in newer)
    assert contents(run.path) == before


def test_a_read_only_run_prints_its_summary(tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        unavailable("a read-only folder needs a mount namespace")
    remove(synthetic_run(tmp_path / "run")[0].path, "result.json")
    script = 'mount --bind run run && mount -o remount,bind,ro run && "$0" -m orchestrator report run'
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = ["unshare", "-rm", "sh", "-c", script, sys.executable]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "2.00 ms" in done.stdout, done.stderr
    assert "was not written" in done.stderr


def test_a_bug_in_an_analyser_is_called_one_and_costs_no_stored_figure(tmp_path, monkeypatch, capsys):
    run, stored = synthetic_run(tmp_path / "run")
    monkeypatch.setattr(timing, "analyse", lambda draft: draft.result["no such key"])
    [kept] = analyse(run)["results"]
    assert kept["latency_ms"] == stored["results"][0]["latency_ms"]
    assert "Internal error" in kept["warnings"][0]["remedy"]

    remove(run.path, "result.json")
    [result] = analyse(run)["results"]
    assert "Internal error" in result["error"] and "damaged" not in result["error"]
    assert "Traceback" in capsys.readouterr().err


def test_a_large_run_gives_the_same_results_from_several_processes(orchestrate, tmp_path):
    run, document = synthetic_run(tmp_path / "run", [synthetic_case(number) for number in range(12)])
    assert json.loads(orchestrate("report", "run", "--reanalyse", "--json").stdout) == document
    remove(run.path, "cases/case-7/raw/timing-001")
    assert "case-7" in orchestrate("report", "run").stdout
    assert json.loads((run.path / "result.json").read_text())["results"] == document["results"]
