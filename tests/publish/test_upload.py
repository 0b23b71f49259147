import hashlib
import json
import os
import random
import socket
import urllib.error
import urllib.request

import pytest

from device_agents.errors import Problem, UsageError
from orchestrator.publish.fetch import open_run
from orchestrator.publish.perfetto import _expiry
from orchestrator.publish.s3 import check_destination, upload_file, upload_run
from orchestrator.storage.client import PART_BYTES, connect
from orchestrator.storage.location import Location
from orchestrator.storage.objects import download_file, object_version
from tests.support.browser import handed_to_perfetto
from tests.support.s3_spy import spy_on
from tests.support.synthetic_runs import synthetic_run


@pytest.fixture
def run(tmp_path):
    return synthetic_run(tmp_path / "run")[0]


@pytest.fixture
def spy(s3, s3_prefix, monkeypatch):
    with spy_on(s3.endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", proxy.url)
        yield proxy


@pytest.fixture
def strict_server(s3):
    if s3.kind != "minio":
        pytest.skip("only MinIO checks signatures and checksums")


def stored(s3, url):
    location = Location.parse(url)
    listing = s3.client().list_objects_v2(Bucket=location.bucket, Prefix=location.prefix)
    return {item["Key"].removeprefix(location.prefix) for item in listing.get("Contents", [])}


def get(s3, url):
    location = Location.parse(url)
    return s3.client().get_object(Bucket=location.bucket, Key=location.key)


def test_a_run_arrives_whole_typed_and_with_its_manifest_last(s3, s3_prefix, spy, run, orchestrate):
    (run.path / "cases/case-0/raw/perf.data").write_bytes(random.Random(0).randbytes(PART_BYTES + 1))
    names = {path.relative_to(run.path).as_posix() for path in run.path.rglob("*") if path.is_file()}
    (run.path / "notes.txt").write_text("the user's own")
    (run.path / "cases/link").symlink_to(run.path / "notes.txt")
    (run.path / "cases/.half.partial").write_text("")
    odd = f"{s3_prefix}/a b#c?d%20é+&"

    url = orchestrate("upload", run.path, f"{odd}/").stdout.strip()

    assert url == f"{odd}/{run.plan.run_id}"
    assert stored(s3, url) == {*names, "manifest.json"}
    assert spy.puts[-1].endswith("/manifest.json")
    assert sum("partNumber" in path for path in spy.puts) == 2
    files = json.load(get(s3, f"{url}/manifest.json")["Body"])["files"]
    assert set(files) == names
    downloaded = open_run(url).path
    for name, entry in files.items():
        assert entry["sha256"] == hashlib.sha256((run.path / name).read_bytes()).hexdigest()
        assert (downloaded / name).read_bytes() == (run.path / name).read_bytes()
    types = [get(s3, f"{url}/{name}")["ContentType"] for name in ("report.html", "result.json")]
    assert types == ["text/html; charset=utf-8", "application/json"]


def test_a_repeated_upload_sends_only_what_is_missing_or_changed(s3, s3_prefix, spy, run):
    location = Location.parse(upload_run(run, s3_prefix))
    for lost in ("plan.json", "manifest.json"):
        s3.client().delete_object(Bucket=location.bucket, Key=(location / lost).key)
    report = run.path / "report.html"
    report.write_bytes(report.read_bytes().swapcase())
    spy.puts.clear()
    upload_run(run, s3_prefix)
    assert sorted(path.rpartition("/")[2] for path in spy.puts) == [
        "manifest.json",
        "plan.json",
        "report.html",
    ]


def test_a_file_spoilt_on_the_way_is_refused_and_the_run_stays_invisible(
    s3, s3_prefix, spy, run, strict_server
):
    spy.spoil = lambda path, body: body.swapcase() if path.endswith("report.html") else body
    with pytest.raises(Problem, match="SHA256Mismatch"):
        upload_run(run, s3_prefix)
    url = f"{s3_prefix}/{run.plan.run_id}"
    assert not {"manifest.json", "report.html"} & stored(s3, url)
    with pytest.raises(UsageError, match="no complete run"):
        open_run(url)
    spy.spoil = lambda _, body: body
    assert open_run(upload_run(run, s3_prefix)).plan == run.plan


def test_the_check_of_a_destination_leaves_nothing(s3, s3_prefix):
    check_destination(s3_prefix)
    assert not stored(s3, s3_prefix)
    assert (
        not s3.client()
        .list_multipart_uploads(Bucket=s3.bucket, Prefix=Location.parse(s3_prefix).prefix)
        .get("Uploads")
    )


@pytest.mark.parametrize(
    ("env", "bucket", "message"),
    [
        ({}, "no-such-bucket", "Create the bucket"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "lab", "credentials are wrong"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "lab", "no AWS credentials"),
        ({"AWS_PROFILE": "absent"}, "lab", "Check the AWS configuration"),
        ({"AWS_ENDPOINT_URL_S3": "no scheme"}, "lab", "Invalid endpoint"),
    ],
)
def test_a_bad_destination_stops_a_run_before_it_starts(
    s3_prefix, strict_server, orchestrate, tmp_path, env, bucket, message
):
    isolated = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull, **env}
    done = orchestrate("--upload", f"s3://{bucket}/x", "--out", "run", env=isolated, status=2)
    assert message in done.stderr
    assert "wrong-secret" not in done.stderr
    assert not (tmp_path / "run").exists()


def test_a_dead_server_fails_an_upload_with_the_cause(s3_prefix, run, orchestrate):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env = {"AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{deaf.getsockname()[1]}", "AWS_MAX_ATTEMPTS": "1"}
        assert "Could not connect" in orchestrate("upload", run.path, s3_prefix, env=env, status=1).stderr


@pytest.mark.parametrize(
    "url", ["lab/x", "s3://", "s3://a b/x", "https://lab/x", "s3://lab/../x", "s3://lab/a\nb"]
)
def test_a_malformed_address_is_bad_usage(url):
    with pytest.raises(UsageError):
        Location.parse(url)


def test_one_file_goes_up_and_comes_down(s3_prefix, tmp_path):
    url, versions = f"{s3_prefix}/model.pte", set()
    for content in ("one", "two"):
        (tmp_path / "up").write_text(content)
        upload_file(tmp_path / "up", url)
        versions.add(object_version(url))
    download_file(url, tmp_path / "new/down")
    assert ((tmp_path / "new/down").read_text(), len(versions)) == ("two", 2)
    with pytest.raises(UsageError, match="Check the URL"):
        download_file(f"{url}.absent", tmp_path / "absent")


def test_a_link_opens_a_private_trace_in_perfetto(
    measured_run, s3, s3_prefix, strict_server, orchestrate, page
):
    run, document = measured_run
    printed = orchestrate("upload", run.path, s3_prefix, "--export-perfetto").stdout
    link = next(line.strip() for line in printed.splitlines() if "open-trace.html" in line)
    assert "These links expire on" in printed
    assert s3.secret_key not in printed

    page.goto(link)
    [received] = handed_to_perfetto(page, page.get_by_role("button", name="Open in Perfetto"))
    trace = document["results"][0]["artifacts"]["trace"]
    assert received == {"title": "demo on local: trace", "text": (run.path / trace).read_text()}

    unsigned = link.partition("?")[0].replace("open-trace.html", trace)
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(unsigned)
    page.goto(link.replace("Expires%3D604800", "Expires%3D1"))
    page.get_by_text("renews a link that has expired").wait_for()


def test_the_report_draws_from_a_signed_address(measured_run, s3_prefix, page):
    report = Location.parse(upload_run(measured_run[0], s3_prefix)) / "report.html"
    page.goto(connect().generate_presigned_url("get_object", {"Bucket": report.bucket, "Key": report.key}))
    page.wait_for_selector("canvas")
    assert page.title() == "demo on local · ptebench"


def test_a_link_signed_with_temporary_credentials_says_that_it_ends_with_them():
    assert "temporary credentials" in _expiry("https://host/key?X-Amz-Security-Token=t")[0]


def test_links_to_aws_name_the_region(s3_prefix, monkeypatch):
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-south-1")
    # Signing sends nothing.
    link = connect(for_links=True).generate_presigned_url("get_object", {"Bucket": "team", "Key": "k"})
    assert link.startswith("https://team.s3.eu-south-1.amazonaws.com/k?X-Amz-Algorithm=AWS4")
