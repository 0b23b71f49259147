"""One suite for local, OpenSSH, dropbear and the adb routes."""

import json
import os
from dataclasses import replace

import pytest

from device_agents.build import resolve_runner
from device_agents.contract import Batch, DeviceInfo, Monitor
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from tests.agents.contract import AgentContract
from tests.support.device_fixtures import GUEST_ROUTES, HOSTILE, routes
from tests.support.device_rig import is_alive


@routes("local", "openssh", "dropbear", "adb-program", "adb-shell")
class TestShellAgents(AgentContract):
    @pytest.fixture
    def bundle(self, rig, route):
        if route in GUEST_ROUTES:  # the default workdir, where other tests use the same runner
            rig.spec = replace(
                rig.spec, options={k: v for k, v in rig.spec.options.items() if k != "workdir"}
            )
            info = DeviceInfo("linux", "aarch64", "guest", "ssh")
        else:
            info = rig.open().probe()
        return resolve_runner(info, DEFAULT_EXECUTORCH, None, Monitor())


@routes("local", "openssh", "dropbear", "adb-program", "adb-shell", "adb-server")
def test_statuses_streams_and_files_arrive_whole_under_hostile_names(rig, route):
    agent = rig.hold()
    transport = {"openssh": "ssh", "dropbear": "ssh", "adb-program": "adb"}.get(route, route)
    assert agent.probe().transport == transport
    done = agent.shell.run("printf 'é\\r\\n'; echo oops >&2; read -r nothing; exit 255")
    assert (done.status, done.stdout, done.stderr) == (255, "é\r\n", "oops\n")

    # Each side waits for the other, so they pass only if they run together.
    meet = ": >../shared/{}; until [ -e ../shared/{} ]; do sleep 0.2; done; "
    model = rig.file(os.urandom(300_000))
    place = model.path if route == "local" else f"../../../../cache/{model.sha256}/content"
    copier = rig.job(
        meet.format("a", "b") + f'sleep 300 & echo $! >stray; cat {place} >"-copy é"; : >empty; finish',
        files={"model": model},
    )
    crasher = rig.job(
        meet.format("b", "a") + "echo out; echo err >&2; echo inference >phase; finish; kill -11 $$",
        prefix=("sh", "-c", '"$@"; echo profile >data', "a profiler, which itself exits with 0"),
        after="mkdir folder; mv data folder/report",
    )
    copied, crashed = agent.execute(Batch([copier, crasher], together=True))

    assert copied.status == "ok"
    assert (copier.out_dir / "-copy é").read_bytes() == model.path.read_bytes()
    assert (copier.out_dir / "empty").read_bytes() == b""
    assert HOSTILE in json.loads((copier.out_dir / "job.json").read_text())["shared_dir"]
    assert not is_alive(agent.shell, (copier.out_dir / "stray").read_text())

    # Plausible output and then status 139 is a failure, whose files still come back.
    assert (crashed.status, crashed.exit_status, crashed.signal) == ("crashed", 139, "SIGSEGV")
    assert crashed.phase == "inference"
    assert (crasher.out_dir / "runner.log").read_text().startswith("out\nerr\n")
    assert (crasher.out_dir / "folder/report").read_text() == "profile\n"


@routes("local", "openssh")
def test_ten_mebibytes_on_both_streams_do_not_deadlock(rig):
    flood = "head -c 10485760 /dev/zero"
    done = rig.open().shell.run(f"{flood} & {flood} >&2; wait", timeout_s=300)
    assert (done.status, len(done.stdout), len(done.stderr)) == (0, 10 << 20, 10 << 20)
