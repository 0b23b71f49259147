import os
import subprocess

import pytest

from orchestrator.plan import provenance


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch, tmp_path):
    for name in os.environ:
        if name.startswith(
            ("GIT", "CI_", "BUILDKITE", "JENKINS", "ORCHESTRATE_COMMIT", "ORCHESTRATE_BRANCH")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.chdir(tmp_path)


def git(*words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *words], text=True).strip()


@pytest.fixture
def commit(tmp_path):
    git("init", "-q", "-b", "feature/x")
    (tmp_path / "file").write_text("one")
    git("add", "file")
    git("commit", "-q", "-m", "Add a file")
    return git("rev-parse", "HEAD")


def test_without_a_repository_or_git_nothing_is_known(monkeypatch):
    assert set(provenance.collect().values()) == {None}
    monkeypatch.setenv("PATH", "")
    assert set(provenance.collect().values()) == {None}


def test_a_checkout_gives_its_commit_and_only_tracked_changes_count(commit, tmp_path):
    (tmp_path / "untracked").write_text("")
    found = provenance.collect()
    assert [found[key] for key in ("commit", "branch", "subject", "dirty")] == [
        commit,
        "feature/x",
        "Add a file",
        False,
    ]
    (tmp_path / "file").write_text("changed")
    assert provenance.collect()["dirty"]


def test_a_github_pull_request_names_its_branch_and_job(commit, monkeypatch):
    git("checkout", "-q", "--detach")
    variables = {"ACTIONS": "true", "HEAD_REF": "fix", "REF": "refs/pull/7/merge", "REF_NAME": "7/merge"}
    for name, value in {**variables, "JOB": "bench", "RUN_ID": "42", "REPOSITORY": "me/app"}.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    found = provenance.collect()
    assert (found["commit"], found["branch"]) == (commit, "fix")
    url = "https://github.com/me/app/actions/runs/42"
    assert found["ci"] == {"provider": "github", "job": "bench", "run": "42", "url": url, "pull_request": 7}


def test_an_override_wins_and_a_jobs_address_loses_its_password(commit, monkeypatch):
    monkeypatch.setenv("ORCHESTRATE_COMMIT", "abc123")
    monkeypatch.setenv("JENKINS_URL", "https://ci.example/")
    monkeypatch.setenv("BUILD_URL", "https://me:secret@ci.example/job/1")
    found = provenance.collect()
    assert (found["commit"], found["subject"], found["ci"]["url"]) == (
        "abc123",
        None,
        "https://ci.example/job/1",
    )
