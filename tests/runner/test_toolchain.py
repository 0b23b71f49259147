"""Hosts without a compiler, which fetch one."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from device_agents.build.toolchain import channel
from device_agents.build.toolchain.fetch import fetch_toolchain
from device_agents.build.toolchain.pins import SYSROOTS
from device_agents.contract import Monitor
from device_agents.errors import BuildError
from tests.support.command import QUICK, started, wait_until
from tests.support.mirror import COMPILER, filled_folder, serve
from tests.support.needs import unavailable

SMALLEST = min(SYSROOTS["aarch64"], key=lambda pin: pin.size)
BRIEF = ("--launches", "1", "--iterations", "3", "--warmup", "1", "--threads", "1", "--json")


@pytest.fixture
def mirror():
    try:
        folder = filled_folder()
    except BuildError as error:
        unavailable(str(error))
    with serve(folder) as served:
        yield served


@pytest.fixture
def refusing():
    """An address of this test's own, at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def bare_host(mirror, tmp_path, monkeypatch):
    for name, value in mirror.environment(tmp_path / "cache").items():
        monkeypatch.setenv(name, value)
    return tmp_path / "cache"


class Progress(Monitor):
    def __init__(self):
        self.transfers = []

    def transfer(self, done_bytes, total_bytes):
        self.transfers.append((done_bytes, total_bytes))


def test_a_language_models_kernels_run_on_the_phone_from_a_host_with_only_python(
    orchestrate, guest, mirror, zoo, tmp_path
):
    cache = tmp_path / "it's empty"
    env = {**mirror.environment(cache), **guest.env}
    done = orchestrate(zoo("llm_attention"), "--device", "phone", *BRIEF, env=env)
    [result] = json.loads(done.stdout)["results"]
    assert (result["status"], result["runner"]["flavour"]) == ("ok", "portable")
    assert "llama::custom_sdpa.out" in [operator["name"] for operator in result["profile"]["operators"]]
    assert result["memory"] and result["counters"] and "fetching Clang (" in done.stderr

    [libraries] = cache.glob("*/runners/portable-*/lib")
    for name in ("libstdc++.so.6", "libc.so.6", "ld-linux-aarch64.so.1"):
        listed = subprocess.run(["readelf", "-SW", libraries / name], capture_output=True, text=True)
        assert ".dynsym" in listed.stdout and not re.search(r"\.symtab|\.debug_", listed.stdout)
        assert not listed.stderr


def test_an_offline_linux_host_is_told_what_to_bring_and_then_runs_local(
    orchestrate, mirror, refusing, tmp_path
):
    env = mirror.environment(tmp_path / "cache")
    env |= {"PIP_INDEX_URL": f"http://me:hush@{refusing}/simple", "PIP_RETRIES": "0"}
    env |= {"ORCHESTRATE_CONDA_FORGE": f"http://{refusing}"}
    refused = orchestrate("runner", "build", "--target", "host", env=env, status=1).stderr
    assert "hush" not in refused and "--runner" in refused

    script = Path(re.search(r"run\s+(\S+\.sh)\s", refused)[1])
    brought, commands = script.parent, script.read_text()
    wanted = [f"conda-forge/noarch/{name}" for name in re.findall(r"curl -fLO \S+/(\S+)", commands)]
    wanted += [
        f"simple/{name}/{name}-{version}-*{platform}*.whl"
        for name, version, platform in re.findall(r"pip download (\w+)==(\S+) .*--platform (\S+)", commands)
    ]
    for pattern in wanted:
        [file] = mirror.folder.glob(pattern)
        (brought / file.name).symlink_to(file)

    [result] = json.loads(orchestrate(*BRIEF, env=env).stdout)["results"]
    assert (result["status"], result["runner"]["flavour"]) == ("ok", "host") and not mirror.requests
    assert result["profile"]["operators"] and result["memory"]

    shutil.rmtree(brought)
    shutil.rmtree(tmp_path / "cache/ptebench-store/toolchain")
    orchestrate(*QUICK, env=env)  # the runner outlives the compiler that built it


def test_an_altered_download_is_never_unpacked(bare_host, mirror, tmp_path, monkeypatch):
    first = SYSROOTS["aarch64"][0]
    (tmp_path / "altered/noarch").mkdir(parents=True)
    (tmp_path / "altered/noarch" / first.name).write_bytes(bytes(first.size))
    progress = Progress()
    with serve(tmp_path / "altered") as altered:
        monkeypatch.setenv(channel.MIRROR_VARIABLE, altered.url)
        with pytest.raises(BuildError, match=f"has the SHA-256 .*, not {first.sha256}"):
            fetch_toolchain("aarch64", progress)
    assert not list(bare_host.glob("toolchain/linux-*"))
    assert {(COMPILER.size, COMPILER.size), (first.size, first.size)} < set(progress.transfers)


def test_an_altered_compiler_is_never_unpacked(bare_host):
    (bare_host / "offline").mkdir(parents=True)
    (bare_host / "offline" / COMPILER.name).write_text("synthetic")
    with pytest.raises(BuildError, match=r"has the SHA-256 .* Replace or delete the copy"):
        fetch_toolchain("aarch64", Monitor())
    assert not list(bare_host.glob("toolchain/zig-*"))


def test_a_proxy_is_used(bare_host, mirror, refusing, tmp_path, monkeypatch):
    monkeypatch.setenv(channel.MIRROR_VARIABLE, f"http://{refusing}/conda-forge")
    monkeypatch.setenv("http_proxy", mirror.url)
    monkeypatch.setenv("no_proxy", "")
    assert channel.download(SMALLEST, tmp_path, Monitor()).stat().st_size == SMALLEST.size
    assert mirror.requests == [(f"http://{refusing}/conda-forge/noarch/{SMALLEST.name}", None)]


@pytest.mark.parametrize("setting", ["channel_alias: {}/", "custom_channels: {{conda-forge: '{}'}}"])
def test_condas_own_mirror_is_followed(tmp_path, monkeypatch, setting):
    for name in (channel.MIRROR_VARIABLE, "CONDA_CHANNEL_ALIAS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    (tmp_path / "condarc").write_text(setting.format("https://mirror.example/conda"))
    assert channel.channel() == "https://mirror.example/conda/conda-forge"


def test_a_mirrors_password_is_sent_and_never_shown(bare_host, mirror, tmp_path, monkeypatch):
    monkeypatch.setenv(channel.MIRROR_VARIABLE, mirror.url.replace("//", "//me:hush@") + "/t/token")
    with pytest.raises(BuildError, match=r"from 127\.0\.0\.1: it answered 404") as refused:
        channel.download(SMALLEST, tmp_path, Monitor())
    assert mirror.requests[0][1] == "Basic bWU6aHVzaA==" and not re.search("hush|token", str(refused.value))


@pytest.mark.parametrize("words", [QUICK, ("runner", "build", "--target", "host")])
def test_ctrl_c_stops_the_first_build_and_blames_nothing(host_bundle, tmp_path, words):
    compiler, pid = tmp_path / "slow-c++", tmp_path / "pid"
    compiler.write_text(f"#!/bin/sh\necho $$ > {pid}.new && mv {pid}.new {pid}\nexec sleep 300\n")
    compiler.chmod(0o755)
    with started(*words, cwd=tmp_path, env={"CXX": str(compiler)}, start_new_session=True) as command:
        wait_until(pid.exists)
        os.killpg(command.pid, signal.SIGINT)  # as a terminal does
        output = "".join(command.communicate(timeout=120))
    assert command.returncode == 130 and not re.search("compile|CMake|Traceback", output), output
    status = Path("/proc", pid.read_text().strip(), "stat")
    wait_until(lambda: not status.exists() or " Z " in status.read_text())
