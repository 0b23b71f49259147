"""Quality as a metric like the others."""

import csv
import io
import json
import shutil

import numpy as np
import pytest

from orchestrator import api
from orchestrator.runfolder import RunFolder
from orchestrator.runfolder.files import run_files
from orchestrator.statistics.pooled import Pooled
from tests.support.command import QUICK


@pytest.fixture
def labelled(zoo):
    return zoo("sorter").with_name("samples.npz")


@pytest.fixture
def bare(labelled, tmp_path):
    np.savez(tmp_path / "bare.npz", np.load(labelled)["x"])
    return tmp_path / "bare.npz"


def verdicts(document):
    return {one["metric"]: one["verdict"] for one in document["comparisons"]}


def test_a_sweep_is_held_to_its_floors_and_told_in_every_format(orchestrate, zoo, labelled, tmp_path):
    models = [zoo(name) for name in ("sorter", "sorter_int8", "sorter_spoilt")]
    flags = ("--budget", "agreement=95%", "--budget", "sqnr=20dB", "--best", "accuracy", "--out", "run")
    told = orchestrate(*models, "--samples", labelled, *QUICK, *flags, status=3).stdout
    assert "Quality on 402 samples against the file's outputs" in told
    assert "too few to tell" in " ".join(told.split())
    run = api.load_run(tmp_path / "run")
    spoilt = run.results[2]
    (best,) = run.document["best"]
    assert best["excluded"] == {spoilt.document["id"]: "it breaks a budget"}
    assert len(best["ties"]) == 1

    def report(name):
        return orchestrate("report", "run", "--format", name, status=(0, 3)).stdout

    rows = list(csv.DictReader(io.StringIO(report("csv"))))
    assert float(rows[2]["sqnr_db"]) == spoilt.metric("sqnr")
    entries = {
        one["name"].rpartition("/ ")[2]: one["value"] for one in json.loads(report("github-action-benchmark"))
    }
    assert entries["agreement, short of 1"] == 1 - spoilt.metric("agreement")
    assert "402 samples against" in report("markdown")
    assert "agreement" in report("junit")
    assert "agreement" in report("pytorch-v3")


def test_ab_takes_the_base_as_the_reference_and_keeps_nothing_of_the_samples(measure, zoo, bare, tmp_path):
    document = measure("ab", zoo("sorter"), zoo("sorter_spoilt"), "--samples", bare, "--out", "run", status=3)
    assert verdicts(document).items() >= dict.fromkeys(("agreement", "sqnr", "cosine"), "slower").items()
    base, new = (np.load(zoo(name).with_name("runtime.npy")) for name in ("sorter", "sorter_spoilt"))
    assert document["results"][1]["quality"]["agreement"] == np.mean(base.argmax(1) == new.argmax(1))
    private = (np.load(bare)["arr_0"][5].tobytes(), base[5].tobytes(), new[5].tobytes())
    stored = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert set(run_files(RunFolder.open(tmp_path / "run")).values()) <= set(stored)
    assert not [path for path in stored for secret in private if secret in path.read_bytes()]


def test_ab_passes_a_model_that_is_as_good_and_says_when_it_cannot_tell(measure, zoo, labelled, tmp_path):
    sides = ("ab", zoo("sorter"), zoo("sorter_again"))
    found = verdicts(measure(*sides, "--samples", labelled))
    assert [found[name] for name in ("agreement", "accuracy", "sqnr")] == ["same"] * 3
    np.savez(tmp_path / "few.npz", **{name: array[:20] for name, array in np.load(labelled).items()})
    document = measure("ab", zoo("sorter"), zoo("sorter_int8"), "--samples", "few.npz")
    (agreement,) = (one for one in document["comparisons"] if one["metric"] == "agreement")
    assert (agreement["verdict"], document["answer"]["kind"]) == ("inconclusive", "undecided")
    assert "20 samples, too few" in agreement["reason"]


def test_compare_pairs_the_samples_of_two_runs_and_refuses_unlike_ones(
    orchestrate, measure, zoo, labelled, tmp_path
):
    np.savez(tmp_path / "few.npz", **{name: array[:50] for name, array in np.load(labelled).items()})
    for out, name, samples in (
        ("a", "sorter", labelled),
        ("b", "sorter_spoilt", labelled),
        ("c", "sorter", "few.npz"),
    ):
        shutil.copy(zoo(name), tmp_path / "m.pte")
        measure("m.pte", "--samples", samples, "--out", out)
    assert (
        verdicts(json.loads(orchestrate("compare", "a", "b", "--json", status=3).stdout))["accuracy"]
        == "slower"
    )
    assert "did not run the same samples" in orchestrate("compare", "a", "c", status=1).stdout


def test_bisect_finds_the_build_that_lost_agreement(measure, zoo, bare, tmp_path):
    names = ("sorter", "sorter_again", "sorter_spoilt", "sorter_spoilt")
    builds = [shutil.copy(zoo(name), tmp_path / f"build{at}.pte") for at, name in enumerate(names)]
    search = measure("bisect", *builds, "--samples", bare, "--metric", "agreement", status=3)["bisect"]
    assert (search["state"], search["first_bad"], search["confirmed"]) == ("found", "build2", True)


def test_a_suite_names_its_samples_and_its_floors(orchestrate, zoo, labelled, tmp_path):
    (tmp_path / "suite").mkdir()
    shutil.copy(zoo("sorter_spoilt"), tmp_path / "suite/m.pte")
    shutil.copy(labelled, tmp_path / "suite/s.npz")
    (tmp_path / "suite/suite.yaml").write_text(
        "models:\n  - path: m.pte\n    samples: s.npz\nbudgets:\n  - accuracy: 95%\n"
    )
    assert "accuracy" in orchestrate("suite/suite.yaml", *QUICK, status=3).stdout


def test_a_resumed_ab_makes_the_bases_outputs_again(orchestrate, measure, zoo, bare, tmp_path):
    whole = measure("ab", zoo("sorter"), zoo("sorter_spoilt"), "--samples", bare, "--out", "run", status=3)
    base, new = (tmp_path / "run/cases" / result["id"] / "raw" for result in whole["results"])
    shutil.rmtree(new / "quality-000")
    for path in (base / "done.json", new / "done.json", tmp_path / "run/result.json"):
        path.unlink()
    resumed = json.loads(orchestrate("ab", "--resume", "run", "--json", status=3).stdout)
    assert resumed["results"][1]["quality"] == whole["results"][1]["quality"]


@pytest.mark.parametrize("scale", ["share", "noise"])
def test_intervals_hold_the_truth_about_95_times_in_100(scale):
    random, held = np.random.default_rng(0), []
    for _ in range(400):
        if scale == "share":
            figure, truth = Pooled(1.0 * (random.random(60) < 0.9), np.ones(60), scale), 0.9
        else:
            figure, truth = Pooled(random.exponential(0.01, 60), random.exponential(1, 60), scale), 20
        low, high = figure.interval()
        held.append(low <= truth <= high)
    assert 0.92 <= np.mean(held) <= 0.98
