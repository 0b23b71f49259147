"""The command that adds an extra, from synthetic records of each kind of installation."""

import json
import shlex
import sys
from importlib.metadata import Distribution

import pytest

from device_agents.host import installation

PIP = [sys.executable, "-m", "pip", "install"]
GIT = {"url": "https://git.example/ptebench", "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
METADATA = """\
Name: ptebench
Requires-Dist: numpy>=1.26
Requires-Dist: torch>=2.13; extra == 'export'
Requires-Dist: transformers; extra == "export"
Requires-Dist: pytest; extra == 'dev'
"""


@pytest.fixture
def command_for(tmp_path, monkeypatch):
    def command(origin):
        (tmp_path / "METADATA").write_text(METADATA)
        if origin:
            (tmp_path / "direct_url.json").write_text(json.dumps(origin))
        return shlex.split(installation.install_command("export"))

    monkeypatch.setattr(installation, "distribution", lambda _: Distribution.at(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    return command


def test_a_git_url_keeps_its_commit(command_for):
    assert command_for(GIT) == [*PIP, "ptebench[export] @ git+https://git.example/ptebench@abc123"]


@pytest.mark.parametrize("editable", [[], ["--editable"]])
def test_a_clone_is_named_by_its_path(command_for, tmp_path, editable):
    clone = tmp_path / "it's mine"
    clone.mkdir()
    origin = {"url": clone.as_uri(), "dir_info": {"editable": bool(editable)}}
    assert command_for(origin) == [*PIP, *editable, f"{clone}[export]"]


@pytest.mark.parametrize("origin", [None, {"url": "file:///gone/ptebench.whl", "archive_info": {}}])
def test_without_its_source_the_extras_own_packages_are_named(command_for, origin):
    assert command_for(origin) == [*PIP, "torch>=2.13", "transformers"]


def test_pipx_injects_them(command_for, tmp_path):
    (tmp_path / "pipx_metadata.json").touch()
    assert command_for(GIT) == ["pipx", "inject", "--force", tmp_path.name, "torch>=2.13", "transformers"]


def test_a_uv_tool_keeps_its_other_extras(command_for, tmp_path):
    (tmp_path / "uv-receipt.toml").write_text(
        '[tool]\nrequirements = [{name = "ptebench", extras = ["usb"]}]'
    )
    source = "ptebench[export,usb] @ git+https://git.example/ptebench@abc123"
    assert command_for(GIT) == ["uv", "tool", "install", source]
