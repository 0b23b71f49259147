"""One suite for local, OpenSSH, dropbear and the adb routes. Every workdir in it has a hostile name."""

import json
import os

import pytest

from device_agents.build import resolve_runner
from device_agents.contract import Batch, Monitor
from orchestrator.config.settings import DEFAULT_EXECUTORCH
from tests.agents.contract import AgentContract
from tests.support.device_fixtures import HOSTILE, routes
from tests.support.device_rig import is_alive


@routes("local", "openssh", "dropbear", "adb-program", "adb-shell")
class TestShellAgents(AgentContract):
    @pytest.fixture
    def bundle(self, rig):
        return resolve_runner(rig.open().probe(), DEFAULT_EXECUTORCH, None, Monitor())

    def test_a_crash_after_plausible_output_is_a_failure_with_its_files(self, rig):
        agent = rig.hold()
        script = (
            "echo out; echo err >&2; echo inference >phase; mkdir d; echo t >d/trace; finish; kill -11 $$"
        )
        # A profiler's own status says nothing about the runner's.
        profiler = ("sh", "-c", '"$@"; echo profile >data', "profiler")
        outcome, folder = rig.launch(agent, script, prefix=profiler, after="mv data report")

        assert (outcome.status, outcome.exit_status, outcome.signal) == ("crashed", 139, "SIGSEGV")
        assert outcome.phase == "inference"
        assert (folder / "runner.log").read_text().startswith("out\nerr\n")
        assert (folder / "d/trace").read_text() == "t\n"
        assert (folder / "report").read_text() == "profile\n"

    def test_jobs_run_together_and_leave_nothing_behind(self, rig):
        agent = rig.hold()
        meet = "field shared_dir; : >../shared/{}; until [ -e ../shared/{} ]; do sleep 0.05; done; finish"
        stray = "sleep 300 & echo $! >stray; "
        jobs = [rig.job(stray + meet.format("a", "b")), rig.job(meet.format("b", "a"))]
        assert [outcome.status for outcome in agent.execute(Batch(jobs, together=True))] == ["ok", "ok"]

        [shared] = {json.loads((job.out_dir / "job.json").read_text())["shared_dir"] for job in jobs}
        assert HOSTILE in shared
        assert not is_alive(agent.shell, (jobs[0].out_dir / "stray").read_text())


@routes("local", "openssh", "dropbear", "adb-program", "adb-shell", "adb-server")
def test_the_transport_keeps_statuses_streams_and_bytes(rig, route):
    agent = rig.hold()
    assert agent.probe().transport == {"openssh": "ssh", "dropbear": "ssh", "adb-program": "adb"}.get(
        route, route
    )
    done = agent.shell.run("printf 'é\\r\\n'; printf oops >&2; cat; exit 255")
    assert (done.status, done.stdout, done.stderr) == (255, "é\r\n", "oops")

    content = os.urandom(300_000)
    source = rig.file(content)
    script = f'cat ../../../../cache/{source.sha256}/content >"-copy é"; : >empty; finish'
    if route == "local":
        script = script.replace(f"../../../../cache/{source.sha256}/content", str(source.path))
    outcome, folder = rig.launch(agent, script, files={"model": source})
    assert outcome.status == "ok"
    assert (folder / "-copy é").read_bytes() == content
    assert (folder / "empty").read_bytes() == b""


@routes("local", "openssh", "adb-shell")
def test_ten_mebibytes_on_both_streams_do_not_deadlock(rig):
    flood = "head -c 10485760 /dev/zero"
    done = rig.open().shell.run(f"{flood} & {flood} >&2; wait", timeout_s=300)
    assert (done.status, len(done.stdout), len(done.stderr)) == (0, 10 << 20, 10 << 20)
