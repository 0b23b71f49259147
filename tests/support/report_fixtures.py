import copy
import shutil
import uuid

import pytest

from orchestrator import api
from orchestrator.demo import DEMO_MODEL
from orchestrator.runfolder import RunFolder
from tests.support.browser import chromium_path, open_page, start_chromium
from tests.support.needs import unavailable


@pytest.fixture(scope="module")
def chromium():
    """By module: Playwright keeps an event loop running in this thread, which other tests should not meet."""
    if not chromium_path():
        unavailable("Chromium is not installed. Run ci/setup.")
    with start_chromium() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    with open_page(chromium) as opened:
        yield opened


@pytest.fixture(scope="session")
def measured_run(tmp_path_factory):
    """The demo model, really measured with the default passes. Tests must not change its folder."""
    out = tmp_path_factory.mktemp("measured") / "run"
    run = api.benchmark(
        DEMO_MODEL, out=out, launches=3, iterations=20, warmup=2, threads=1, profile_details=True
    )
    assert run.ok, run.results[0].error
    return RunFolder.open(run.path), run.document


@pytest.fixture
def with_stacks(measured_run, tmp_path):
    """The measured run, with synthetic stacks."""
    run = RunFolder.open(shutil.copytree(measured_run[0].path, tmp_path / "run"))
    document = copy.deepcopy(measured_run[1])
    stacks = run.of(run.plan.cases[0]).path / "stacks.folded"
    rare = "".join(f"main;rare;leaf_{number * 2654435761:x} 1\n" for number in range(1000))
    stacks.write_text(f"main;gemm<float> 6000\nmain;pack;copy 3000\n{rare}")
    document["results"][0]["artifacts"]["stacks"] = stacks.relative_to(run.path).as_posix()
    return run, document


@pytest.fixture
def s3_prefix(s3, monkeypatch, tmp_path):
    """An S3 address of the test's own, with the credentials and an empty cache in the environment."""
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("ORCHESTRATE_CACHE", str(tmp_path / "cache"))
    return f"s3://{s3.bucket}/{uuid.uuid4().hex}"
