"""Which stored runs a history lists, and as what."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from orchestrator.cli.main import attempt
from orchestrator.publish.fetch import open_run
from orchestrator.publish.s3 import upload_run
from orchestrator.runfolder import RunFolder
from orchestrator.storage.location import Location
from tests.support.synthetic_runs import synthetic_case, synthetic_run

MAIN = {"branch": "main"}
# Each is the key whose value is replaced, and the JSON that replaces it.
DAMAGE = [
    ("created", '"last night"'),
    ("created", "7"),
    ("commit_time", '"2026-13-45"'),
    ("branch", "[]"),
    ("label", "{}"),
    ("provenance", "3"),
    ("results", "[null]"),
    ("figure", "NaN"),
    ("figure", "1e999"),
    ("figure", '"fast"'),
    ("results", "[" * 100_000),
    ("subject", "[" * 500 + "]" * 500),
]


@pytest.fixture
def history(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATE_CACHE", str(tmp_path / "cache"))

    def of(place):
        capsys.readouterr()
        assert attempt(["history", str(place), "--json"]) == (0, None)
        printed = capsys.readouterr()
        return json.loads(printed.out), printed.err

    return of


def spoiled(text, key, value):
    document = json.loads(text)
    result = next(iter(document.get("results", ())), {})
    if key == "figure" and result:
        holder, key = (
            (result["metrics"], "latency_ms") if "metrics" in result else (result["latency_ms"], "median")
        )
    elif key in ("commit_time", "branch", "subject"):
        holder = document["provenance"]
    else:
        holder = result if key == "label" else document
    holder[key] = "@spoiled@"
    return json.dumps(document).replace('"@spoiled@"', value)


def two_runs(folder):
    return [synthetic_run(folder / str(serial), serial=serial, provenance=MAIN)[0] for serial in (0, 1)]


def test_a_damaged_folder_is_left_out_with_a_warning(history, tmp_path):
    sound, damaged = two_runs(tmp_path / "runs")
    for key, value in DAMAGE:
        path = damaged.path / ("result.json" if key in ("figure", "label", "results") else "plan.json")
        whole = path.read_text()
        path.write_text(spoiled(whole, key, value))
        found, warning = history(tmp_path / "runs")
        assert [run["run_id"] for run in found["runs"]] == [sound.plan.run_id], key
        assert str(damaged.path) in warning and "left out" in warning
        assert open_run(f"{tmp_path}/runs@main").plan == sound.plan
        path.write_text(whole)


def test_a_damaged_upload_is_left_out_with_a_warning(history, s3, s3_prefix, tmp_path):
    sound, damaged = two_runs(tmp_path)
    upload_run(sound, s3_prefix)
    key, client = (Location.parse(upload_run(damaged, s3_prefix)) / "manifest.json").key, s3.client()
    whole = client.get_object(Bucket=s3.bucket, Key=key)["Body"].read()
    for body in (whole[:100], *(spoiled(whole, *damage) for damage in DAMAGE)):
        client.put_object(Bucket=s3.bucket, Key=key, Body=body)
        found, warning = history(s3_prefix)
        assert [run["run_id"] for run in found["runs"]] == [sound.plan.run_id]
        assert damaged.plan.run_id in warning and "left out" in warning
        assert open_run(f"{s3_prefix}@main").plan == sound.plan


def test_a_merged_run_and_its_shards_count_once(history, orchestrate, tmp_path):
    for serial in (0, 1):
        synthetic_run(
            tmp_path / f"runs/{serial}", [synthetic_case(serial, device=f"phone{serial}")], serial=serial
        )
    for merged in ("merged", "again"):
        orchestrate("merge", "runs/0", "runs/1", "--out", f"runs/{merged}")
    shutil.copytree(tmp_path / "runs/merged", tmp_path / "runs/copy")
    found, _ = history(tmp_path / "runs")
    assert [run["outcome"] for run in found["runs"]] == ["2 ok"]
    assert {len(series["points"]) for series in found["series"]} == {1}


def test_a_night_that_did_not_pass_is_not_ok(history, tmp_path):
    budgets = ({"latency_ms.median": 9}, {"latency_ms.median": 1}, {"memory.peak_heap_bytes": 1})
    for serial, limits in enumerate(budgets):
        synthetic_run(tmp_path / f"runs/{serial}", [synthetic_case(budgets=limits)], serial=serial)
    outcomes = [run["outcome"] for run in history(tmp_path / "runs")[0]["runs"]]
    assert outcomes == ["1 of 1 failed", "1 budget broken", "1 ok"]


@pytest.mark.parametrize(("archive", "folder"), [("run-format-1.zip", ""), ("release-a41d7cc.zip", "budget")])
def test_an_earlier_releases_upload_gives_the_history_of_its_folder(
    archive, folder, history, s3, s3_prefix, tmp_path
):
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored" / archive) as stored:
        stored.extractall(tmp_path / "old")
    run, client = RunFolder.open(tmp_path / "old" / folder), s3.client()
    expected, result = history(run.path)[0], (run.path / "result.json").read_bytes()
    location = Location.parse(upload_run(run, s3_prefix))
    key = (location / "manifest.json").key
    manifest = json.load(client.get_object(Bucket=s3.bucket, Key=key)["Body"])
    del manifest["answer"]
    first_keys = ("label", "model", "device", "status", "metrics")
    manifest["results"] = [{name: one[name] for name in first_keys} for one in manifest["results"]]
    client.put_object(Bucket=s3.bucket, Key=key, Body=json.dumps(manifest))
    client.put_object(Bucket=s3.bucket, Key=(location / "result.json").key, Body=result)
    found = history(s3_prefix)[0]
    assert found["series"] == expected["series"] != []
    assert found["runs"][0]["answer"] == expected["runs"][0]["answer"]

    client.delete_object(Bucket=s3.bucket, Key=(location / "result.json").key)
    found = history(s3_prefix)[0]
    assert found["series"] and found["runs"][0]["outcome"].endswith("measured")
