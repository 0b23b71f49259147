"""Perfetto links to a bucket that is not in the configured region."""

import urllib.request

from orchestrator.publish.perfetto import share_traces
from tests.support.lab.s3 import start_s3
from tests.support.needs import unavailable


def test_a_link_is_signed_for_the_buckets_region(measured_run, s3, tmp_path, monkeypatch):
    if s3.kind != "minio":
        unavailable("MinIO is needed: moto checks no signature")
    monkeypatch.setenv("MINIO_SITE_REGION", "eu-south-1")
    with start_s3(tmp_path / "s3") as abroad:
        for name, value in abroad.env.items():
            monkeypatch.setenv(name, value)
        lines = share_traces(*measured_run, f"s3://{abroad.bucket}/runs")
        link = next(line.strip() for line in lines if "open-trace.html" in line)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(link) as page:
            assert b"Perfetto" in page.read()
    assert link.count("eu-south-1") == 2  # the page's address, and the trace's
    assert "us-east-1" not in link
