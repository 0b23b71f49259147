"""The host's cache: its limit, its order of dropping, and the command."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

HOLDER = """
import pathlib, sys
from device_agents.cache_use import mark_used
mark_used(pathlib.Path(sys.argv[1]))
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def cache(tmp_path):
    """A megabyte each, from the least recently used."""
    folder = tmp_path / "cache"
    for age, name in enumerate(("exports/old", "runners/older", "downloads/new", "offline/brought"), 1):
        (folder / name).mkdir(parents=True)
        (folder / name / "file").write_bytes(bytes(10**6))
        os.utime(folder / name, (age, {"runners/older": 0}.get(name, age)))
    return folder


def left(cache):
    return sorted(path.name for path in cache.glob("[!.]*/*") if path.is_dir())


def test_the_command_shows_and_empties_it(orchestrate, cache):
    env = {"ORCHESTRATE_CACHE": str(cache)}
    shown = json.loads(orchestrate("cache", "--json", env=env).stdout)
    assert (shown["kinds"]["exports"], shown["limit_bytes"]) == ({"entries": 1, "bytes": 10**6}, 20 << 30)
    assert "Freed 977 KiB" in orchestrate("cache", "--clear", "exports", env=env).stdout
    assert left(cache) == ["brought", "new", "older"]
    orchestrate("cache", "--clear", env=env)
    assert left(cache) == ["brought"]
    wrong = orchestrate("cache", env=env | {"ORCHESTRATE_CACHE_LIMIT": "plenty"}, status=2)
    assert "$ORCHESTRATE_CACHE_LIMIT" in wrong.stderr


def test_a_command_that_adds_to_it_drops_the_least_recently_used(orchestrate, cache, zoo, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((64, 64), np.float32))
    env = {"ORCHESTRATE_CACHE": str(cache), "ORCHESTRATE_CACHE_LIMIT": "1.5 MB"}
    orchestrate(zoo("doubling"), "--inputs=x.npy", "--dry-run", env=env)
    assert left(cache) == ["brought", "new"]
    assert len(list(cache.glob("derived/*"))) == 1


def test_what_a_running_command_uses_stays(orchestrate, cache):
    command = [sys.executable, "-c", HOLDER, cache / "exports/old"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert "in use" in orchestrate("cache", "--clear", env={"ORCHESTRATE_CACHE": str(cache)}).stdout
    assert left(cache) == ["brought", "old"]
