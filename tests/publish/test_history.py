import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from device_agents.errors import UsageError
from orchestrator.publish.fetch import candidates, open_run
from orchestrator.publish.s3 import upload_run
from orchestrator.storage.location import Location
from tests.support.synthetic_runs import HOSTILE, synthetic_case, synthetic_run

COMMITS = 10
STEP_AT = 6


def at_commit(number, branch="main", **more):
    when = f"2025-12-{number + 1:02d}T12:00:00+01:00"
    return {"commit": f"{number:x}" * 40, "branch": branch, "commit_time": when, "subject": HOSTILE, **more}


@pytest.fixture(scope="module")
def stored(s3, tmp_path_factory):
    """An address and its runs, oldest first, uploaded all at once."""
    folder, url = tmp_path_factory.mktemp("history"), f"s3://{s3.bucket}/team@{uuid.uuid4().hex}/nightly"
    fork = at_commit(12, ci={"job": "bench", "url": "javascript:alert(1)", "pull_request": 7})
    plans = [(at_commit(number), 3.0 if number >= STEP_AT else 2.0) for number in (*range(COMMITS), 1)]
    plans += [(at_commit(11, "feature/x"), 9.0), (fork, 9.0)]
    runs = []
    for serial, (provenance, ms) in enumerate(plans):
        cases = [synthetic_case(0, HOSTILE, build=serial)]
        runs += synthetic_run(
            folder / str(serial), cases, latency_ms=ms, serial=serial, provenance=provenance
        )[:1]
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(4) as pool:
        for name, value in s3.env.items():
            patch.setenv(name, value)
        list(pool.map(lambda run: upload_run(run, url), runs))
    for stray, body in (("20270101T000000Z-half/plan.json", "{}"), ("other-tool/manifest.json", "[1")):
        s3.client().put_object(Bucket=s3.bucket, Key=(Location.parse(url) / stray).key, Body=body)
    return url, runs


def test_history_lists_complete_runs_and_finds_the_step(stored, s3_prefix, orchestrate):
    url, runs = stored
    history = json.loads(orchestrate("history", url, "--json").stdout)
    assert [run["run_id"] for run in history["runs"]] == [run.plan.run_id for run in reversed(runs)]
    main = {series["metric"]: series for series in history["series"] if series["branch"] == "main"}
    points = main["latency_ms"]["points"]
    assert [point["commit"][0] for point in points] == list("01123456789")
    [step] = main["latency_ms"]["steps"]
    assert (step["point"], step["ratio"]) == (STEP_AT + 1, pytest.approx(1.5, rel=0.01))
    assert main["load_ms"]["steps"] == []


def test_history_plots_in_the_terminal_and_in_a_page(stored, s3_prefix, orchestrate, page, tmp_path):
    printed = orchestrate("history", stored[0], "-o", "plots.html").stdout
    assert "▁▁▁▁▁▁▁████" in printed
    assert "at 66666666, from 2.00 ms to 3.00 ms" in printed
    assert all(line.isprintable() for line in printed.splitlines())
    assert all(len(line) <= 80 for line in printed.splitlines() if "  orchestrate " not in line)

    page.goto((tmp_path / "plots.html").as_uri())
    page.get_by_role("img").hover()
    assert "onerror" in page.locator(".tip").inner_text()
    assert "6666666" in page.locator(".card", has_text="First seen at").inner_text()
    page.get_by_label("Branch").select_option("pr/7")
    page.get_by_text("No step was found").wait_for()
    assert page.locator("img, a").count() == 0


def test_history_filters_and_refuses_what_matches_nothing(stored, s3_prefix, orchestrate):
    chosen = ("--branch", "main", "--last", 3, "--metric", "load_ms", "--json")
    history = json.loads(orchestrate("history", stored[0], *chosen).stdout)
    assert [run["branch"] for run in history["runs"]] == ["main"] * 3
    assert [series["metric"] for series in history["series"]] == ["load_ms"]
    assert "No stored figure" in orchestrate("history", stored[0], "--model", "absent", status=2).stderr
    assert "no complete run" in orchestrate("history", s3_prefix, status=2).stderr


def test_a_branchs_latest_is_neither_a_pull_request_nor_the_run_itself(stored, s3_prefix):
    url, runs = stored
    latest = runs[COMMITS].plan
    assert open_run(f"{url}@main").plan == latest
    assert next(candidates(f"{url}@main", latest.run_id)).open().plan == runs[COMMITS - 1].plan
    assert open_run(f"{url}/@feature/x").plan == runs[-2].plan
    assert open_run(f"{url}/{latest.run_id}/report.html").plan == latest
    assert open_run(f"{url}@3333333").plan == runs[3].plan
    with pytest.raises(UsageError, match="no run of the commit ddddddd"):
        open_run(f"{url}@ddddddd")
    with pytest.raises(UsageError, match="runs of: feature/x, main, pr/7"):
        open_run(f"{url}@mian")


def test_report_and_compare_take_stored_runs(stored, s3_prefix, orchestrate):
    url, runs = stored
    document = json.loads(orchestrate("report", f"{url}/{runs[0].plan.run_id}", "--json").stdout)
    assert document["run_id"] == runs[0].plan.run_id
    assert "slower" in orchestrate("compare", f"{url}@main", f"{url}@pr/7", status=3).stdout


def test_a_download_is_checked_and_stays_in_its_folder(s3, s3_prefix, tmp_path):
    url = upload_run(synthetic_run(tmp_path / "run")[0], s3_prefix)
    client, location = s3.client(), Location.parse(url)
    client.put_object(Bucket=s3.bucket, Key=(location / "plan.json").key, Body=b"{}")
    with pytest.raises(UsageError, match="does not match the checksum"):
        open_run(url)

    key = (location / "manifest.json").key
    manifest = json.load(client.get_object(Bucket=s3.bucket, Key=key)["Body"])
    manifest["files"]["../outside"] = manifest["files"]["plan.json"]
    client.put_object(Bucket=s3.bucket, Key=key, Body=json.dumps(manifest))
    with pytest.raises(UsageError, match=r"is damaged at '\.\./outside'"):
        open_run(url)
