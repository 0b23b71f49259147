"""What the history says of a step, on a folder of synthetic runs."""

import json
import shlex

import pytest

from tests.support.synthetic_runs import synthetic_case, synthetic_run


@pytest.fixture
def nights(tmp_path):
    """Each night is its latency, or None where it failed, its commit's digit, and its model's build."""

    def write(*runs, dirty=()):
        for serial, (ms, commit, build) in enumerate(runs):
            origin = {"commit": str(commit) * 40, "branch": "main", "dirty": serial in dirty}
            origin["commit_time"] = f"2025-12-0{commit}T00:00:00+00:00"
            cases, crashed = [synthetic_case(build=build)], () if ms else ("case-0",)
            path = tmp_path / "runs" / f"night {serial}"
            synthetic_run(
                path, cases, latency_ms=ms, crashed=crashed, serial=serial, provenance=origin, launches=2
            )

    return write


def latency(orchestrate):
    history = json.loads(orchestrate("history", "runs", "--json", "--metric=latency").stdout)
    return history["series"][0], [run["run_id"] for run in reversed(history["runs"])]


def said(orchestrate, *words, **options):
    return " ".join(orchestrate(*words, **options).stdout.split())


def test_a_step_names_its_runs_its_cause_and_the_command_that_confirms_it(nights, orchestrate):
    nights(*((2, commit, 0) for commit in (1, 2, 3, 4)), *((3, commit, 1) for commit in (6, 7, 8)))
    series, ids = latency(orchestrate)
    [step] = series["steps"]
    assert (step["last_good"], step["first_bad"], step["changed"]) == (ids[3], ids[4], ["model"])
    assert shlex.split(step["command"])[:4] == ["orchestrate", "bisect", "--git", f"{'4' * 12}..{'6' * 12}"]
    text = said(orchestrate, "history", "runs")
    assert "at 66666666" in text and "What changed: the model file." in text and step["command"] in text

    text = said(orchestrate, "compare", "runs@4444444", "runs@main", "--markdown", status=3)
    assert f"The base is run {ids[3]} at {'4' * 12}." in text


def test_nights_of_one_commit_are_points_of_their_own(nights, orchestrate):
    nights(*[(2, 1, 0)] * 8, *[(3, 1, 0)] * 4)
    series = latency(orchestrate)[0]
    [move] = series["device_moves"]
    assert (series["steps"], move["point"], move["changed"], move["new_commit"]) == ([], 8, [], False)
    text = said(orchestrate, "history", "runs")
    assert "The device moved: latency +" in text and "Step" not in text and "bad" not in text


def test_uncommitted_changes_are_not_blamed_on_their_commit(nights, orchestrate):
    nights(*((2, commit, 0) for commit in (1, 2, 3, 4)), *[(3, 5, 1)] * 3, dirty=(4, 5, 6))
    text = said(orchestrate, "history", "runs")
    assert "no commit is to blame" in text and "at 55555555" not in text and "--git" not in text
    assert "without uncommitted changes" in orchestrate("report", "runs@5555555", status=2).stderr


def test_a_jump_in_the_newest_run_is_unconfirmed(nights, orchestrate):
    nights(*((2, commit, 0) for commit in (1, 2, 3, 4)), (3, 5, 1))
    series, ids = latency(orchestrate)
    assert (series["steps"], series["unconfirmed"]["first_bad"]) == ([], ids[4])
    assert "Unconfirmed: latency +" in said(orchestrate, "history", "runs")


def test_a_model_that_keeps_failing_does_not_look_healthy(nights, orchestrate):
    nights((2, 1, 0), (2, 2, 0), *[(None, 3, 1)] * 3)
    text = said(orchestrate, "history", "runs")
    assert "Failing: net on phone, in its last 3 runs" in text and "▁▁xxx failed" in text


def test_a_damaged_run_is_left_out_and_an_empty_folder_is_an_error(nights, orchestrate, tmp_path):
    nights((2, 1, 0), (2, 2, 0))
    (tmp_path / "runs/night 0/result.json").write_text("{")
    assert "left out" in orchestrate("history", "runs").stderr
    assert "no complete run" in orchestrate("history", "runs/night 0", status=2).stderr
    assert "not a folder" in orchestrate("history", "absent", status=2).stderr
