"""Device state from a synthetic /sys, read through a real shell, and from the lab's phone."""

import json
import subprocess
from dataclasses import replace

import pytest

from device_agents.contract import Completed, Cpu, DeviceInfo
from device_agents.errors import DeviceError, UsageError
from device_agents.state import android
from device_agents.state.heat import too_hot
from device_agents.state.reader import StateReader
from device_agents.state.topology import choose_cpus, fastest_cpus, parse_cpu_list
from orchestrator.catalogue.settings import Settings
from orchestrator.execute.conditions import Conditions
from tests.support.command import QUICK, started, wait_until
from tests.support.synthetic_launches import codes

BOARD = DeviceInfo("linux", "aarch64", "board", "ssh")
ZONE, POLICY = "sys/class/thermal/thermal_zone0", "sys/devices/system/cpu/cpufreq/policy0"
FILES = {
    "proc/stat": "cpu  100 0 50 9000 7 0 0 50 0 0\ncpu0 1 1 1 1",
    "proc/loadavg": "0.25 0.1 0.1 1/99 7",
    f"{ZONE}/type": "cpu-thermal",
    f"{ZONE}/temp": "48500",
    f"{ZONE}/trip_point_0_type": "passive",
    f"{ZONE}/trip_point_0_temp": "70000",
    "sys/class/thermal/thermal_zone1/temp": "-273000",
    f"{POLICY}/scaling_cur_freq": "1500000",
    f"{POLICY}/scaling_max_freq": "2400000",
    f"{POLICY}/cpuinfo_max_freq": "2400000",
    f"{POLICY}/scaling_governor": "ondemand",
    "sys/class/power_supply/BAT0/type": "Battery",
    "sys/class/power_supply/BAT0/capacity": "80",
    "sys/class/power_supply/BAT0/status": "Charging",
    "sys/class/hwmon/hwmon1/name": "rpi_volt",
    "sys/class/hwmon/hwmon1/in0_lcrit_alarm": "0",
}


class LocalShell:
    def __init__(self):
        self.commands, self.restores = 0, []

    def run(self, script, timeout_s=30):
        self.commands += 1
        done = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
        return Completed(done.returncode, done.stdout, done.stderr)

    def change(self, name, apply, restore):
        self.restores.append(restore)
        return self.run(apply)


class Watcher:
    """A monitor whose every wait runs `meanwhile`."""

    def __init__(self, meanwhile):
        self.meanwhile, self.phases = meanwhile, []

    def phase(self, text):
        self.phases.append(text)

    def sleep(self, seconds):
        self.meanwhile()


@pytest.fixture
def root(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    return tmp_path


@pytest.mark.parametrize(("transport", "commands"), [("local", 0), ("ssh", 2)])
def test_a_reading_costs_one_command_at_most(root, transport, commands):
    shell = LocalShell()
    reader = StateReader(shell, replace(BOARD, transport=transport), str(root))
    for state in (reader.read(), reader.read()):
        del state["time"]
        assert state == {
            "temperatures_c": {"cpu-thermal": 48.5},
            "throttles_at_c": {"cpu-thermal": 70},
            "cpu_khz": {"policy0": 1_500_000},
            "cpu_limit_khz": {"policy0": 2_400_000},
            "cpu_max_khz": {"policy0": 2_400_000},
            "governors": {"policy0": "ondemand"},
            "load_average": 0.25,
            "cpu_busy_s": 2,
            "battery": {"percent": 80, "charging": True},
            "firmware_throttled": False,
        }
    assert shell.commands == commands


@pytest.mark.parametrize("transport", ["local", "ssh"])
@pytest.mark.parametrize(
    ("said", "alarm", "throttled"),
    [("throttled=0x50000", 0, False), ("throttled=0x8", 0, True), ("VCHI initialization failed", 1, True)],
)
def test_a_pis_firmware_is_asked_and_else_its_alarm(
    root, program_on_path, monkeypatch, transport, said, alarm, throttled
):
    monkeypatch.setenv("PATH", program_on_path("vcgencmd", f"echo {said}")["PATH"])
    (root / "sys/class/hwmon/hwmon1/in0_lcrit_alarm").write_text(f"{alarm}\n")
    reader = StateReader(LocalShell(), replace(BOARD, transport=transport), str(root))
    assert reader.read()["firmware_throttled"] is throttled


def test_a_fresh_reading_serves_the_next_launch(root):
    conditions = Conditions(LocalShell(), BOARD, None, str(root))
    after = conditions.after_launch()
    assert conditions.before_launch(Settings()) is after


def test_a_hot_device_is_given_time_to_cool_well_below_its_limit(root):
    cooling = iter(("69000", "60000"))
    (root / ZONE / "temp").write_text("75000")
    monitor = Watcher(lambda: (root / ZONE / "temp").write_text(next(cooling)))
    state = Conditions(LocalShell(), BOARD, monitor, str(root)).before_launch(Settings())
    assert (state["temperatures_c"], state["cooldown"]["timed_out"]) == ({"cpu-thermal": 60}, False)
    assert monitor.phases == ["cooling down: cpu-thermal at 75 °C", "cooling down: cpu-thermal at 69 °C"]


def test_a_device_that_stays_hot_is_waited_for_once(root):
    (root / ZONE / "temp").write_text("75000")
    conditions = Conditions(LocalShell(), BOARD, Watcher(lambda: None), str(root))
    assert conditions.before_launch(Settings(cooldown=0.05))["cooldown"]["timed_out"]
    assert "cooldown" not in conditions.before_launch(Settings(cooldown=0.05))


def test_the_governor_is_set_on_request_and_put_back(root):
    shell, governor = LocalShell(), root / POLICY / "scaling_governor"
    conditions = Conditions(shell, BOARD, None, str(root))
    assert conditions.before_launch(Settings(stable_clocks=True))["stable_clocks"]["method"] == "governor"
    assert governor.read_text() == "performance\n"
    assert "stable_clocks" not in conditions.before_launch(Settings())
    assert governor.read_text() == "ondemand\n"

    conditions.before_launch(Settings(stable_clocks=True))
    shell.run(shell.restores[-1])
    assert governor.read_text() == "ondemand\n"


def test_clocks_that_cannot_be_fixed_are_explained(tmp_path):
    state = Conditions(LocalShell(), BOARD, None, str(tmp_path)).before_launch(Settings(stable_clocks=True))
    assert state["stable_clocks"] == {"method": None, "reason": "the device offers no control of its clocks"}


SYNTHETIC_THERMAL = """Thermal Status: 2
Cached temperatures:
\tTemperature{mValue=20.0, mType=0, mName=stale, mStatus=0}
HAL Ready: true
Current temperatures from HAL:
\tTemperature{mValue=61.5, mType=0, mName=big core, mStatus=2}
\tTemperature{mValue=0.0, mType=4, mName=usb, mStatus=0}
\tTemperature{mValue=NaN, mType=1, mName=gpu, mStatus=0}
\tTemperature{mValue=4.1, mType=6, mName=vbat, mStatus=0}
Current cooling devices from HAL:
"""


def test_android_reports_only_current_real_temperatures():
    state = android.parse(SYNTHETIC_THERMAL, "  status: 2\n  level: 50\n  scale: 200\n  temperature: 0\n")
    assert state == {
        "thermal_status": 2,
        "temperatures_c": {"big core": 61.5},
        "battery": {"percent": 25, "charging": True},
    }
    assert too_hot(state) == "thermal status 2 (moderate)"


def test_without_a_thermal_service_the_battery_tells_of_heat():
    state = android.parse("Thermal Status: 0\nHAL Ready: false\n", "  level: 50\n  temperature: 441\n")
    assert too_hot(state) == "battery at 44 °C"


@pytest.mark.parametrize(
    ("dump", "screen_on", "saver"),
    [
        ("  mWakefulness=Awake\n  Battery Saver is currently: OFF", True, False),
        ("  mWakefulness=Dozing\n  Battery Saver is currently: ADAPTIVE\n mWakefulness=1", False, True),
        ("  mWakefulness=Asleep\n  mLowPowerModeEnabled=true", False, True),
    ],
)
def test_the_screen_and_battery_saver_are_read(dump, screen_on, saver):
    assert android.parse("", "", dump) == {"screen_on": screen_on, "battery_saver": saver}


def test_a_recorded_thermal_dump(samples):
    state = android.parse((samples / "dumpsys-thermalservice-galaxy-a52-android12.txt").read_text(), "")
    assert state["thermal_status"] == 0
    assert list(state["temperatures_c"]) == ["AP", "BAT", "LRB", "LRF", "LRP", "PA"]


def chip(*clusters):
    cores = [fields for count, fields in clusters for _ in range(count)]
    return replace(BOARD, cpus=tuple(Cpu(index, **fields) for index, fields in enumerate(cores)))


@pytest.mark.parametrize(
    ("info", "little", "big"),
    [
        (chip((2, {"capacity": 180}), (2, {"capacity": 720}), (1, {"capacity": 1024})), [0, 1], [2, 3, 4]),
        (chip((1, {"max_khz": 2_800_000}), (2, {"max_khz": 1_700_000})), [1, 2], [0]),
        (
            chip((2, {"core": "Cortex-A53", "max_khz": 2}), (1, {"core": "Cortex-A73", "max_khz": 2})),
            [0, 1],
            [2],
        ),
        (chip((1, {"max_khz": 4_900_000}), (1, {"max_khz": 5_100_000})), [0, 1], [0, 1]),
        (chip((2, {"core": "Cortex-A76"})), [0, 1], [0, 1]),
    ],
)
def test_big_and_little_follow_the_topology(info, little, big):
    assert (choose_cpus("little", info), choose_cpus("big", info)) == (little, big)
    assert fastest_cpus(info.cpus, 1) == big[-1:]


def test_lists_of_cores():
    assert parse_cpu_list("4-6,0,5") == [0, 4, 5, 6]
    for bad in ("", "7-4", "1,,2", "-1", "0-99999", "big,1"):
        with pytest.raises(UsageError):
            parse_cpu_list(bad)
    with pytest.raises(DeviceError, match="no core 2"):
        choose_cpus("1-2", chip((2, {})))
    with pytest.raises(DeviceError, match="Leave out --cpus"):
        choose_cpus("big", replace(BOARD, platform="ios"))


def test_a_hot_phone_is_waited_for_and_flagged(orchestrate, guest, zoo):
    guest.phone.run("cmd thermalservice override-status 3")
    try:
        flags = ("--device", "phone", "--cooldown", 0.2, "--cpus", "big", "--launches", 1, "--json")
        result = json.loads(orchestrate(zoo("mlp"), *QUICK, *flags, env=guest.env).stdout)["results"][0]
    finally:
        guest.phone.run("cmd thermalservice reset")
    assert {"still_hot", "throttling", "uniform_cores"} <= set(codes(result))
    state = result["device_state"]
    assert state["max_thermal_status"] == 3
    assert state["max_temperature_c"] > 0 and state["min_battery_percent"] > 0


def test_a_capped_phone_that_saves_power_and_cannot_be_kept_awake_is_flagged(measure, guest, quirk, zoo):
    for name in ("capped-clocks", "battery-saver", "unplugged-locked"):
        quirk(name)
    result = measure(zoo("mlp"), *QUICK, "--device", "phone", "--launches", 1, env=guest.env)
    assert {"capped_clocks", "battery_saver", "slept"} <= set(codes(result))
    [launch] = result["device_state"]["launches"]
    assert launch["slept_s"] >= 2.9
    assert (launch["before"]["screen_on"], launch["before"]["battery"]["plugged"]) == (False, False)


def test_fixed_performance_mode_is_restored_after_the_host_is_killed(guest, zoo, tmp_path):
    def mode():
        return guest.phone.run("getprop lab.fixed_performance").stdout.strip()

    (tmp_path / "brief.yaml").write_text(
        json.dumps({"devices": {"phone": {"url": guest.phone.url, "lease": 4}}})
    )
    flags = (
        "--devices",
        "brief.yaml",
        "--device",
        "phone",
        "--stable-clocks",
        "--passes",
        "timing",
        "--launches",
        1000,
    )
    with started(zoo("mlp"), *flags, cwd=tmp_path, env=guest.env):
        wait_until(lambda: mode() == "true")
    assert wait_until(lambda: mode() == "false")
