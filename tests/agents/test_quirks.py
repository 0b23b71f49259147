"""The lab's phone and board, while they misbehave as real ones do."""

import threading
from contextlib import closing

import pytest

from device_agents.errors import Cancelled
from device_agents.state.heat import too_hot
from device_agents.state.reader import StateReader
from orchestrator.catalogue.settings import Settings
from orchestrator.execute.conditions import Conditions
from tests.support.device_fixtures import routes
from tests.support.device_rig import is_alive, wait_until

MARK = "/data/local/tmp/mark"
TIMEOUT = "settings get system screen_off_timeout"


@pytest.fixture
def mark(guest):
    """Reads a file on the phone that outlasts a launch."""
    yield lambda: guest.phone.run(f"cat {MARK}").stdout
    guest.phone.run(f"rm -f {MARK}")


@routes("adb-program")
def test_a_forking_setsid_costs_neither_a_long_launch_nor_ctrl_c(quirk, rig, mark, monkeypatch):
    quirk("forking-setsid")
    monkeypatch.setattr("device_agents.shell.launch.LONGEST_WAIT_S", 1)
    agent = rig.hold()
    assert rig.launch(agent, "sleep 2; finish")[0].status == "ok"
    assert "taking the lease again" not in rig.listener.phases

    threading.Thread(target=lambda: (wait_until(mark), agent.cancel())).start()
    with pytest.raises(Cancelled):
        rig.launch(agent, f"echo $$ >{MARK}; sleep 300")
    assert not is_alive(rig.open().shell, mark())


@routes("adb-program", "adb-shell")
def test_a_restart_of_adbd_is_a_lost_lease_and_the_launch_is_repeated(guest, quirk, rig, mark):
    agent = rig.hold(retry_for=120)
    agent.shell.change("mode", f"echo set >>{MARK}", f"echo restored >>{MARK}")
    quirk("adbd-restart")
    outcome, _ = rig.launch(agent, f"grep -q restored {MARK} || sleep 300; finish")
    assert outcome.status == "ok"
    assert rig.listener.phases.count("taking the lease again") == 1
    agent.close()
    guest.phone.reconnect()
    assert mark().split() == ["set", "restored", "set", "restored"]


@routes("adb-program")
@pytest.mark.parametrize(
    ("name", "method", "screen_on", "changed"),
    [("unplugged", "screen", True, TIMEOUT), ("unplugged-new", "wake-lock", False, "getprop lab.wake_lock")],
)
def test_an_unplugged_phone_is_kept_awake_until_it_is_released(
    guest, quirk, rig, name, method, screen_on, changed
):
    quirk(name)
    original = guest.phone.run(changed).stdout
    with closing(rig.hold()) as agent:
        state = Conditions(agent.shell, agent.probe(), None).before_launch(Settings())
        assert (state["kept_awake"]["method"], state["screen_on"]) == (method, screen_on)
        assert guest.phone.run(changed).stdout != original
    assert guest.phone.run(changed).stdout == original


@routes("dropbear")
def test_a_jetson_is_hot_only_where_it_throttles(quirk, rig):
    quirk("jetson")
    agent = rig.open()
    state = StateReader(agent.shell, agent.probe()).read()
    assert (state["temperatures_c"], state["throttles_at_c"]) == ({"cpu-thermal": 82}, {"cpu-thermal": 99})
    assert too_hot(state) is None


@routes("dropbear")
def test_a_pis_throttling_is_read_without_a_kernel_warning(guest, quirk, rig):
    quirk("throttled-pi")
    guest.board.run("dmesg -c")
    agent = rig.open()
    assert StateReader(agent.shell, agent.probe()).read()["firmware_throttled"]
    assert "get_throttled" not in guest.board.run("dmesg").stdout

    guest.board.run("head -n 1 /sys/devices/platform/soc/*/get_throttled")
    wait_until(lambda: "get_throttled" in guest.board.run("dmesg").stdout)
