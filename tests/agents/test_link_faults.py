"""Connections that are cut or stall, against real servers."""

import os
import shutil
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from device_agents.contract import Batch
from device_agents.errors import Cancelled, DeviceBusy, TransportError
from tests.support.device_fixtures import routes
from tests.support.device_rig import is_alive, wait_until
from tests.support.lab.sshd import start_sshd

MIB = 1 << 20


@routes("openssh", "adb-program", "adb-shell")
def test_a_push_cut_halfway_is_retried_and_verified(rig, proxy):
    agent = rig.hold()
    model = rig.file(os.urandom(MIB))
    proxy.arm("cut", "up", MIB // 2)
    script = f"sha256sum <../../../../cache/{model.sha256}/content >seen; finish"
    outcome, folder = rig.launch(agent, script, files={"model": model})
    assert (proxy.faults, outcome.status) == (1, "ok")
    assert (folder / "seen").read_text().startswith(model.sha256)


@routes("openssh")
def test_a_stalled_download_is_repeated_but_its_launch_is_not(rig, proxy, tmp_path):
    agent = rig.hold(link_timeout=1)
    proxy.arm("stall", "down", MIB // 2)
    outcome, folder = rig.launch(agent, f"echo >>{tmp_path}/runs; head -c {MIB} /dev/zero >trace; finish")
    assert (proxy.faults, outcome.status) == (1, "ok")
    assert (folder / "trace").read_bytes() == bytes(MIB)
    assert (tmp_path / "runs").read_text() == "\n"


@routes("openssh")
def test_half_a_download_is_never_accepted(rig, proxy):
    agent = rig.hold(retry_for=0)
    job = rig.job(f"head -c {MIB} /dev/zero >trace; finish")
    proxy.arm("cut", "down", MIB // 2)
    proxy.refusing = True
    with pytest.raises(TransportError, match="Cannot reach openssh after 3 attempts"):
        agent.execute(Batch([job]))
    assert not [path for path in job.out_dir.iterdir() if "trace" in path.name]


@routes("openssh")
def test_a_launch_outlives_its_connection(rig, proxy, tmp_path):
    def pull_the_cable():
        wait_until((tmp_path / "runs").exists)
        proxy.cut_all()
        wait_until(lambda: any("reconnecting" in phase for phase in rig.listener.phases))
        (tmp_path / "go").touch()

    agent = rig.hold()
    threading.Thread(target=pull_the_cable).start()
    script = f"echo >>{tmp_path}/runs; until [ -e {tmp_path}/go ]; do sleep 0.05; done; finish"
    assert rig.launch(agent, script)[0].status == "ok"
    assert (tmp_path / "runs").read_text() == "\n"


@routes("openssh")
def test_silence_longer_than_the_timeout_and_the_lease_is_no_fault(rig):
    outcome, _ = rig.launch(rig.hold(link_timeout=2, lease=2), "sleep 3.1; finish")
    assert outcome.status == "ok"
    assert "taking the lease again" not in rig.listener.phases


@routes("adb-shell")
def test_adb_shell_has_no_timeout_of_its_own(rig, monkeypatch):
    """Its clock is made to run a thousand times too fast, so that a short silence passes its ten seconds."""
    monkeypatch.setattr("adb_shell.adb_device.time", SimpleNamespace(time=lambda: time.time() * 1000))
    assert rig.open().shell.run("sleep 0.1; head -c 300000 /dev/zero", 120).stdout == "\0" * 300_000


@routes("local")
def test_an_adb_call_that_never_returns_meets_a_deadline_and_frees_the_device(rig, tmp_path, monkeypatch):
    """The stand-in for adb runs the device's commands here."""
    adb = tmp_path / "bin/adb"
    adb.parent.mkdir()
    adb.write_text(
        f'#!/bin/sh\n[ "$4" = -T ] || exit 0\n[ -e {tmp_path}/hang ] && exec sleep 600\nexec sh -c "$7"\n'
    )
    adb.chmod(0o755)
    monkeypatch.setenv("PATH", f"{adb.parent}:{os.environ['PATH']}")
    rig.spec = replace(rig.spec, url="adb://A1")
    agent = rig.hold(retry_for=0)
    (tmp_path / "hang").touch()
    with pytest.raises(TransportError, match=r"no answer within 0\.1 s"):
        agent.shell.run("true", timeout_s=0.1)
    (tmp_path / "hang").unlink()
    agent.close()
    rig.hold()


@routes("openssh")
def test_a_lease_lost_in_an_outage_is_taken_again_with_its_settings(rig, proxy, tmp_path):
    setting = tmp_path / "setting"
    agent = rig.hold(lease=2)
    agent.shell.change("mode", f"echo fast >{setting}", f"echo normal >{setting}")
    proxy.refusing = True
    proxy.cut_all()
    wait_until(lambda: setting.read_text() == "normal\n")
    proxy.refusing = False

    outcome, folder = rig.launch(agent, f"cat {setting} >seen; finish")
    assert (outcome.status, (folder / "seen").read_text()) == ("ok", "fast\n")
    with pytest.raises(DeviceBusy):
        rig.hold()


@routes("local", "openssh")
def test_cancel_stops_the_runner_and_its_children(rig, tmp_path):
    agent, pids = rig.hold(), tmp_path / "pids"
    threading.Thread(target=lambda: (wait_until(pids.exists), agent.cancel())).start()
    with pytest.raises(Cancelled):
        rig.launch(agent, f"sleep 300 & echo $$ $! >p; mv p {pids}; wait")
    bystander = rig.open().shell
    wait_until(lambda: not any(is_alive(bystander, pid) for pid in pids.read_text().split()), 5)


@routes("openssh")
def test_a_device_that_hashes_slowly_is_not_taken_for_a_stalled_one(rig, tmp_path):
    slow = tmp_path / "bin/sha256sum"
    slow.parent.mkdir()
    slow.write_text(f'#!/bin/sh\nmkdir {tmp_path}/once && sleep 3\nexec {shutil.which("sha256sum")} "$@"\n')
    slow.chmod(0o755)
    with start_sshd(tmp_path / "sshd") as server:
        key = tmp_path / "sshd/client_key.pub"
        key.write_text(
            f'command="PATH={slow.parent}:$PATH; eval \\"$SSH_ORIGINAL_COMMAND\\"" {key.read_text()}'
        )
        rig.spec = replace(rig.spec, url=server.url, options={**rig.spec.options, **server.options})
        assert rig.launch(rig.hold(link_timeout=2, lease=2), "finish")[0].status == "ok"
        rig.close()
    assert (tmp_path / "once").exists()
    assert not [phase for phase in rig.listener.phases if "reconnecting" in phase or "lease" in phase]
