"""The host's cache: its limit, its order of dropping, the command, and the user's files around it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from device_agents.build.cache import cached_folder
from device_agents.build.sdk import HEADER
from device_agents.ownership.cache import STORE, TAG, claim
from orchestrator.storage.downloads import Download
from tests.support.command import QUICK

HOLDER = """
import pathlib, sys
from device_agents.host.cache_use import mark_used
mark_used(pathlib.Path(sys.argv[1]))
print(flush=True)
sys.stdin.read()
"""
KILLED = """
import os
from device_agents.ownership.cache import workspace
with workspace("downloads") as work:
    (work / "model").write_bytes(bytes(1000))
    os._exit(0)
"""
SHA256 = hashlib.sha256(b"model").hexdigest()
# Synthetic, in the layout of ptebench 0.2.
EARLIER = {
    f"exports/{'a' * 24}/lock": "",
    f"exports/{'a' * 24}/17/entry.json": '{"read": {}, "written": {}}',
    f"exports/{'a' * 24}/17/model.pte": "model",
    f"exports/{'a' * 24}/partial-{'0' * 12}/request.json": '{"source": {}}',
    f"downloads/{SHA256}/net.pte": "model",
    f"downloads/{'b' * 64}.json": '{"version": null, "sha256": ""}',
    f"downloads/.{'c' * 16}.partial": "mod",
    f"derived/{SHA256}.bin": "model",
    f"origins/{'d' * 24}.json": '{"format": 1, "sha256": "", "methods": {}}',
    "runners/linux-1/bundle.json": '{"files": {"bin/runner": {}}}',
    "runners/linux-1/bin/runner": "program",
    "runners/.linux-1.lock": "",
    "runners/.linux-2.partial/out/half": "program",
    "runners/.linux-2.lock": "",
    f"sdk/1.6.0-linux-x86_64/{HEADER}": "header",
    "sdk/.1.6.0-linux-x86_64.lock": "",
}
USERS = {
    "exports/shipped.pte": "mine",
    f"exports/{'e' * 24}/17/model.pte": "mine",
    "history/notes.md": "mine",
    f"sdk/1.5.1-linux-x86_64/{HEADER}": "mine",
    "runs/20260101T000000Z-00000000/plan.json": "{}",
    f"runs/{'f' * 16}/plan.json": "{}",
    f"derived/{'0' * 64}.bin": "mine",
    "runners/for-pixel/bundle.json": '{"files": {}}',
    "toolchain/zig-0.15/zig": "mine",
    "offline/brought.whl": "mine",
}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and STORE not in path.parts)
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def add_entries(*names):
    """A megabyte each, from the least recently used."""
    for age, (folder, name) in enumerate(name.split("/") for name in names):
        (entry := claim(folder) / name).mkdir()
        (entry / "file").write_bytes(bytes(10**6))
        os.utime(entry, (age, age))


def left(cache):
    return sorted(path.name for path in (cache / STORE).glob("[!.]*/*") if path.is_dir())


@pytest.fixture
def grow(orchestrate, zoo, tmp_path):
    """Runs a command that adds to the cache."""
    np.save(tmp_path / "x.npy", np.ones((64, 64), np.float32))
    words = (zoo("doubling"), "--inputs=x.npy", "--dry-run")
    return lambda limit: orchestrate(*words, env={"ORCHESTRATE_CACHE_LIMIT": limit})


def test_the_command_shows_and_empties_it(orchestrate, cache):
    add_entries("runners/older", "exports/old", "downloads/new")
    shown = json.loads(orchestrate("cache", "--json").stdout)
    assert (shown["kinds"]["exports"], shown["limit_bytes"]) == ({"entries": 1, "bytes": 10**6}, 20 << 30)
    assert "Freed 977 KiB" in orchestrate("cache", "--clear", "exports").stdout
    assert left(cache) == ["new", "older"]
    orchestrate("cache", "--clear")
    assert left(cache) == []
    wrong = orchestrate("cache", env={"ORCHESTRATE_CACHE_LIMIT": "plenty"}, status=2)
    assert "$ORCHESTRATE_CACHE_LIMIT" in wrong.stderr


def test_a_command_that_adds_to_it_drops_the_least_recently_used(grow, cache):
    add_entries("runners/older", "exports/old", "downloads/new")
    grow("1.5 MB")
    assert left(cache) == ["new"]
    assert len(list(cache.glob("*/derived/*"))) == 1


def test_old_versions_of_an_export_go_before_the_runner(grow, cache):
    add_entries("runners/runner", "exports/spec@3", "exports/spec@2", "exports/spec@1")
    grow("2.5 MB")
    assert left(cache) == ["runner", "spec@1"]


def test_what_a_killed_command_left_is_counted_and_goes_first(orchestrate, grow, cache):
    subprocess.run([sys.executable, "-c", KILLED], check=True)
    assert json.loads(orchestrate("cache", "--json").stdout)["kinds"]["downloads"]["bytes"] == 1000
    grow("1 GB")
    assert left(cache) == []


def test_what_a_running_command_uses_stays(orchestrate, cache):
    add_entries("exports/old", "downloads/new")
    command = [sys.executable, "-c", HOLDER, cache / STORE / "exports/old"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert "in use" in orchestrate("cache", "--clear").stdout
    assert left(cache) == ["old"]


def test_a_projects_folder_loses_nothing(orchestrate, grow, cache, tmp_path):
    fill(cache, USERS)
    fill(tmp_path / "elsewhere", linked := {f"{SHA256}/net.pte": "model", "thesis.pdf": "mine"})
    for link in (cache / "downloads", claim("exports") / "link", cache / STORE / "downloads"):
        link.symlink_to(tmp_path / "elsewhere")
    grow("1 kB")
    orchestrate("cache", "--clear")
    assert contents(cache) == USERS and contents(tmp_path / "elsewhere") == linked


def test_a_folder_that_only_has_the_stores_name_is_refused(orchestrate, cache):
    fill(cache / STORE, {"exports/shipped.pte": "mine"})
    orchestrate("cache", "--clear")
    assert "did not make that folder" in " ".join(orchestrate("doctor", status=1).stdout.split())
    assert (cache / STORE / "exports/shipped.pte").exists() and not (cache / STORE / TAG).exists()


def test_an_earlier_releases_entries_are_counted_and_cleared(orchestrate, cache):
    fill(cache, EARLIER | USERS)
    (cache / ".users").mkdir()
    kinds = json.loads(orchestrate("cache", "--json").stdout)["kinds"]
    assert sum(kind["bytes"] for kind in kinds.values()) == sum(map(len, EARLIER.values()))
    assert "exports/shipped.pte" in orchestrate("cache", "--clear").stderr
    assert contents(cache) == USERS and left(cache) == []


def test_what_an_earlier_release_fetched_is_not_fetched_again(cache):
    fill(cache, EARLIER)
    assert (cached_folder("sdk", "1.6.0-linux-x86_64", HEADER, make=None) / HEADER).read_text() == "header"
    assert Download.parse("https://127.0.0.1/net.pte", "net", SHA256).cached().read_text() == "model"


@pytest.fixture
def unfinished(orchestrate, host_bundle, zoo, tmp_path):
    """Returns a function that leaves a run with nothing measured, and its cache cleared."""
    env = {"ORCHESTRATE_CACHE": str(tmp_path / "cache")}

    def make(*words):
        orchestrate(*words, *QUICK, "--runner", host_bundle.root, "--out=run", env=env)
        shutil.rmtree(tmp_path / "run/cases")
        (tmp_path / "run/result.json").unlink()
        orchestrate("cache", "--clear", env=env)
        return lambda **options: orchestrate("--resume", tmp_path / "run", "--json", env=env, **options)

    return make


def test_a_resumed_run_derives_its_inputs_again(unfinished, zoo, tmp_path):
    ones = np.ones((64, 64), np.float32)
    np.savez(tmp_path / "x.npz", x=ones, output=2 * ones)
    resume = unfinished(zoo("doubling"), "--inputs=x.npz")
    np.savez(tmp_path / "x.npz", x=3 * ones, output=6 * ones)
    assert "x.npz now gives different ones" in resume(status=2).stderr
    np.savez(tmp_path / "x.npz", x=ones, output=2 * ones)
    [result] = json.loads(resume(cwd=tmp_path / "run").stdout)["results"]
    assert result["status"] == "ok"
