"""What a release stored must open whole in every later one. Add an archive for each format; never remake one.

run-format-1.zip is a real `ab` of the demo model with itself, on x86-64, with its paths made generic.
release-a41d7cc.zip holds an export of that release, its run with a broken budget, and its `ab` with itself.
"""

import json
import zipfile
from pathlib import Path

import pytest

from orchestrator.analysis import conditions
from orchestrator.catalogue.warnings import Warn
from orchestrator.pipeline.documents import analyse
from orchestrator.runfolder import RunFolder

FIGURES = ("latency_ms", "load_ms", "first_inference_ms", "trace_overhead", "counters", "memory", "hashes")


def holds(now, then):
    """Later releases may add keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def unpacked(name, folder):
    with zipfile.ZipFile(Path(__file__).with_name(name)) as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("lost_result", [True, False])
@pytest.mark.parametrize(
    ("name", "inside"),
    [("run-format-1.zip", ""), ("release-a41d7cc.zip", "ab"), ("release-a41d7cc.zip", "budget")],
)
def test_a_stored_runs_raw_files_give_the_figures_that_it_stored(
    orchestrate, tmp_path, name, inside, lost_result
):
    run = unpacked(name, tmp_path / "run") / inside
    then = json.loads((run / "result.json").read_text())
    if lost_result:
        (run / "result.json").unlink()
    orchestrate("report", run, "--reanalyse")
    now = json.loads((run / "result.json").read_text())

    for new, old in zip(now["results"], then["results"], strict=True):
        assert new["status"] == "ok"
        assert [figure for figure in FIGURES if not holds(new[figure], old[figure])] == []
        assert all((run / new["artifacts"][artifact]).is_file() for artifact in old["artifacts"])
        assert holds(new.get("budgets", []), old.get("budgets", []))
    kept = ("metric", "ratio", "ci95", "confidence", "threshold", "verdict")
    assert holds(now["comparisons"], [{key: one[key] for key in kept} for one in then["comparisons"]])
    assert now["answer"]["kind"] == ("regression" if inside == "budget" else "undecided")


def test_a_budget_that_was_judged_under_a_handicap_keeps_its_verdict(tmp_path, monkeypatch):
    run = RunFolder.open(unpacked("release-a41d7cc.zip", tmp_path) / "budget")
    monkeypatch.setattr(conditions, "analyse", lambda draft: draft.warn(Warn.BATTERY_SAVER, "On", "Off."))
    for _ in range(2):
        assert analyse(run)["results"][0]["budgets"][0]["broken"] is True
    (run.path / "result.json").unlink()
    assert analyse(run)["results"][0]["budgets"][0]["broken"] is None


def test_a_stored_export_and_its_suite_run_with_their_names_and_their_check(orchestrate, tmp_path):
    unpacked("release-a41d7cc.zip", tmp_path)
    done = orchestrate("suite.yaml", "--launches=2", "--iterations=5", "--json", status=(1, 3))
    (result,) = json.loads(done.stdout)["results"]
    assert (result["status"], result["correctness"]["status"]) == ("ok", "passed")
    assert {"0", "2"} <= {module["module"] for module in result["profile"]["by_module"]}


def test_a_stored_run_is_compared_with_itself_and_has_a_history(orchestrate, tmp_path):
    unpacked("release-a41d7cc.zip", tmp_path)
    assert "model size" in orchestrate("compare", "ab", "ab").stdout
    orchestrate("history", ".", "-o", "history.html")
    assert "tiny" in (tmp_path / "history.html").read_text()
