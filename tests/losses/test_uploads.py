"""Lifecycle rules expire objects, and runs are uploaded again from what a filter left."""

import json
import shutil

import pytest

from orchestrator.publish.s3 import upload_run
from orchestrator.storage.location import Location
from tests.support.synthetic_runs import synthetic_case, synthetic_run


@pytest.fixture
def uploaded(s3_prefix, tmp_path):
    run, _ = synthetic_run(tmp_path / "run", provenance={"branch": "main"})
    return run, Location.parse(upload_run(run, s3_prefix))


def read(s3, location):
    return s3.client().get_object(Bucket=location.bucket, Key=location.key)["Body"].read()


def test_uploading_again_takes_nothing_from_the_stored_copy(orchestrate, s3, s3_prefix, uploaded):
    run, location = uploaded
    before = read(s3, location / "manifest.json")
    (run.path / "cases/case-0/raw/timing-001/result.json").write_text("{")
    orchestrate("upload", "run", s3_prefix)
    assert read(s3, location / "manifest.json") == before

    shutil.rmtree(run.path / "cases")
    (run.path / "report.html").unlink()
    orchestrate("upload", "run", s3_prefix)
    assert read(s3, location / "manifest.json") == before

    (run.path / "result.json").unlink()
    assert "left as it is" in orchestrate("upload", "run", s3_prefix, status=2).stderr
    assert read(s3, location / "manifest.json") == before


@pytest.mark.parametrize("name", ["cases/case-0/raw/timing-001/result.json", "plan.json", "result.json"])
def test_a_run_is_read_without_an_expired_object(orchestrate, s3, uploaded, name):
    _, location = uploaded
    s3.client().delete_object(Bucket=location.bucket, Key=(location / name).key)
    done = orchestrate("report", location)
    assert "2.00 ms" in done.stdout and name in done.stderr
    assert (
        json.loads(orchestrate("compare", location, "run", "--json").stdout)["comparisons"][0]["ratio"] == 1
    )


def test_a_manifest_of_a_newer_format_hides_only_its_own_run(orchestrate, s3, s3_prefix, uploaded):
    newer = Location.parse(s3_prefix) / "20990101T000000Z-0/manifest.json"
    s3.client().put_object(Bucket=newer.bucket, Key=newer.key, Body=json.dumps({"run_id": "x", "format": 2}))
    done = orchestrate("history", s3_prefix, "--json", "--last", "9" * 30)
    assert [run["run_id"] for run in json.loads(done.stdout)["runs"]] == [uploaded[0].plan.run_id]
    assert "format 2" in done.stderr
    orchestrate("report", f"{s3_prefix}@main")


def test_a_cache_that_cannot_be_written_costs_no_summary(orchestrate, s3_prefix, uploaded, tmp_path):
    (tmp_path / "file").touch()
    env = {"ORCHESTRATE_CACHE": str(tmp_path / "file/cache")}
    assert "2.00 ms" in orchestrate("report", uploaded[1], env=env).stdout
    assert "2.00 ms" in orchestrate("history", s3_prefix, env=env).stdout


def test_history_and_compare_say_when_xnnpacks_timing_was_switched_off(orchestrate, s3, s3_prefix, tmp_path):
    for serial, state in enumerate(("on", "off")):
        run, document = synthetic_run(tmp_path / state, [synthetic_case()], serial=serial)
        [result] = document["results"]
        result.update(backends=["XnnpackBackend"], runner={"tracer": True}, xnnpack_timing=state)
        if state == "on":
            del result["xnnpack_timing"]  # as the first release stored it
        (run.path / "result.json").write_text(json.dumps(document))
        upload_run(run, s3_prefix)
    [note] = json.loads(orchestrate("history", s3_prefix, "--json").stdout)["notes"]
    assert f"{run.plan.run_id} and the one before it differ in xnnpack timing (on and off)" in note["text"]
    assert "Only in the base run did XNNPACK" in " ".join(
        orchestrate("compare", "on", "off", status=1).stdout.split()
    )
