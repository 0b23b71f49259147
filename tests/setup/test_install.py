"""Installs ptebench as a user does, with its dependencies from pip's index, far from the checkout."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.lab.process import ROOT

pytestmark = pytest.mark.xdist_group("install")


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as it is now, in a git repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", "-A", cwd=copy)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    run("git", *identity, "commit", "-q", "--no-verify", "-m", "Copy", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(source, repository, programs, tmp_path):
    pip = (programs / "python", "-m", "pip")
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", repository, cwd=tmp_path)
        [requirement] = tmp_path.glob("*.whl")
    run(*pip, "uninstall", "--yes", "ptebench", cwd=tmp_path)
    run(*pip, "install", "--no-compile", requirement, cwd=tmp_path)
    assert not list(programs.parent.glob("lib/*/site-packages/torch"))

    output = run(programs / "orchestrate", "--json", "--time-budget", "0.2", "--out", "run", cwd=tmp_path)
    [result] = json.loads(output)["results"]
    assert (result["model"], result["status"]) == ("demo", "ok")
    assert result["latency_ms"]["median"] > 0
    assert all((tmp_path / "run" / path).is_file() for path in ["report.html", *result["artifacts"].values()])

    advice = "from device_agents.host.installation import install_command; print(install_command('usb'))"
    command = shlex.split(run(programs / "python", "-c", advice, cwd=tmp_path))
    assert str(repository if source == "git" else requirement) in command[-1]
    assert "libusb1" in run(*command, "--dry-run", cwd=tmp_path)
