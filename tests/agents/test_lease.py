import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

import pytest

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceBusy
from device_agents.shell import open_shell_agent
from tests.support.device_fixtures import routes
from tests.support.device_rig import is_alive, wait_until

HOLDER = """
import json, sys
from pathlib import Path
from device_agents.contract import DeviceSpec
from tests.support.device_rig import Rig
spec, folder, arch = json.loads(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
rig = Rig(DeviceSpec(**spec), folder, arch)
agent = rig.hold()
for name in "ab":
    agent.shell.change(name, "true", f"echo {name} >>{folder}/restored")
rig.launch(agent, f"echo $$ >p; mv p {folder}/pid; sleep 300")
"""


def kill_a_holder(rig):
    """Kills a process that holds the device in mid-launch, and returns its runner's id."""
    arguments = [json.dumps(asdict(rig.spec)), rig.folder, rig.runner.arch]
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, *arguments], cwd=Path(__file__).parents[2]
    ) as holder:
        try:
            wait_until((rig.folder / "pid").exists)
        finally:
            holder.kill()
    return (rig.folder / "pid").read_text()


@routes("local")
def test_the_device_cleans_up_by_itself_after_its_holder_is_killed(rig):
    runner = kill_a_holder(rig)
    agent = rig.open()
    wait_until(lambda: not list(rig.folder.glob("*/ptebench-device/jobs/*")))
    assert agent.holder() is None and not is_alive(agent, runner)
    assert (rig.folder / "restored").read_text() == "b\na\n"


@routes("openssh")
def test_the_next_run_on_the_same_host_takes_over_from_a_dead_holder_at_once(rig):
    runner = kill_a_holder(rig)
    agent = rig.hold()
    assert not is_alive(agent, runner)
    assert (rig.folder / "restored").read_text() == "b\na\n"


@routes("local")
def test_an_idle_holder_keeps_the_device_beyond_the_term(rig):
    rig.hold(lease=2).shell.run("true")
    rig.open().shell.run("sleep 3.1")
    with pytest.raises(DeviceBusy):
        rig.hold()


@routes("local")
def test_of_many_contenders_exactly_one_wins(rig):
    def wins(number):
        with suppress(DeviceBusy):
            return bool(rig.hold(workdir=str(rig.folder / str(number))))
        return False

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(wins, range(6))) == 1


@routes("adb-program")
def test_one_lease_covers_two_transports_and_two_users(rig, guest):
    phone = open_shell_agent(DeviceSpec("phone", guest.phone.url))
    board = open_shell_agent(DeviceSpec("board", guest.board.url, options=guest.board.options))
    with closing(phone), closing(board):
        assert phone.probe().identity == board.probe().identity
        board.acquire("the nightly run")
        with pytest.raises(DeviceBusy, match="phone is held by the nightly run"):
            phone.acquire("a manual run")
        board.close()
        phone.acquire("a manual run")
        assert board.holder() == "a manual run"


@routes("local")
def test_close_restores_the_original_setting_and_leaves_no_lease(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATE_LEASES", str(tmp_path / "leases"))
    agent, setting = rig.hold(), tmp_path / "setting"
    agent.shell.change("mode", f"echo 1 >{setting}", f"echo 0 >{setting}")
    agent.shell.change("mode", f"echo 2 >{setting}", f"echo 1 >{setting}")
    [keeper] = [path.read_text() for path in tmp_path.glob("leases/*/group")]
    assert setting.read_text() == "2\n" and is_alive(agent, keeper)
    agent.close()
    assert setting.read_text() == "0\n"
    assert os.listdir(tmp_path / "leases") == [] and not is_alive(rig.open(), keeper)


@routes("local")
def test_a_lease_from_before_a_restart_is_void_and_kills_nothing(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATE_LEASES", str(tmp_path / "leases"))
    rig.hold().shell.change("mode", "true", f"touch {tmp_path}/restored")
    [lease] = (tmp_path / "leases").iterdir()
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as heir_of_the_id:
        (lease / "group").write_text(f"{heir_of_the_id.pid}\n")
        (lease / "expiry").write_text("999999999 an-earlier-boot\n")
        rig.hold()
        assert heir_of_the_id.poll() is None
        heir_of_the_id.kill()
    assert (tmp_path / "restored").exists() and not lease.exists()
