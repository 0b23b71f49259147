"""The state that the kernel publishes, parsed from the first line of each file."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch

from device_agents.contract import Json

POLICIES = "/sys/devices/system/cpu/cpufreq"
_ZONES = "/sys/class/thermal"
_SUPPLIES = "/sys/class/power_supply"
_MONITORS = "/sys/class/hwmon"
_FIXED_SENSORS = ("PMIC-Die",)  # older Jetsons: always 100 °C
_NOT_THROTTLING = re.compile("hot-surface-alert|fan", re.IGNORECASE)  # types of cooling device
# The firmware's own `get_throttled` file would do, but reading it logs a kernel warning.
PI_PROGRAM = "vcgencmd"
PI_COMMAND = f"{PI_PROGRAM} get_throttled"
_PI_THROTTLED_NOW = 0b1111  # the higher bits say what has happened since boot

CONSTANT_FILES = (
    f"{_ZONES}/thermal_zone*/type",
    f"{_ZONES}/thermal_zone*/trip_point_*_type",
    f"{_ZONES}/thermal_zone*/trip_point_*_temp",
    f"{_ZONES}/thermal_zone*/cdev*_trip_point",
    f"{_ZONES}/thermal_zone*/cdev*/type",
    f"{POLICIES}/policy*/cpuinfo_max_freq",
    f"{_MONITORS}/hwmon*/name",
    f"{_SUPPLIES}/*/type",
    f"{_SUPPLIES}/*/scope",
)
CHANGING_FILES = (
    "/proc/stat",
    "/proc/loadavg",
    f"{_ZONES}/thermal_zone*/temp",
    f"{POLICIES}/policy*/scaling_cur_freq",
    f"{POLICIES}/policy*/scaling_max_freq",
    f"{POLICIES}/policy*/scaling_governor",
    f"{_SUPPLIES}/*/capacity",
    f"{_SUPPLIES}/*/status",
    f"{_MONITORS}/hwmon*/in0_lcrit_alarm",
)

Lines = Mapping[str, str]


def is_constant(path: str) -> bool:
    return any(fnmatch(path, pattern) for pattern in CONSTANT_FILES)


def is_plausible(celsius: float) -> bool:
    """Unused sensors read 0, -273 or some large sentinel."""
    return celsius != 0 and -40 < celsius < 150


def parse(lines: Lines, pi_firmware: str = "") -> Json:
    """`pi_firmware` is what `PI_COMMAND` printed."""
    state = {**_thermal(lines), **_clocks(lines), **_load(lines), "battery": _battery(lines)}
    state["firmware_throttled"] = _firmware_throttled(lines, pi_firmware)
    return {key: value for key, value in state.items() if value not in (None, {})}


def _folders(lines: Lines, parent: str, file: str) -> Iterator[str]:
    for path in sorted(lines):
        if path.startswith(parent) and path.endswith(f"/{file}"):
            yield path.removesuffix(f"/{file}")


def _integer(lines: Lines, path: str) -> int | None:
    line = lines.get(path, "")
    return int(line) if re.fullmatch(r"-?[0-9]+", line) else None


def _thermal(lines: Lines) -> Json:
    temperatures: dict[str, float] = {}
    limits: dict[str, float] = {}
    for zone in _folders(lines, _ZONES, "temp"):
        celsius = (_integer(lines, f"{zone}/temp") or 0) / 1000
        if not is_plausible(celsius):
            continue
        folder = zone.rpartition("/")[2]
        name = lines.get(f"{zone}/type", folder)
        if name in _FIXED_SENSORS:
            continue
        name = f"{name} ({folder})" if name in temperatures else name
        temperatures[name] = celsius
        if trips := list(_throttling_trips(lines, zone)):
            limits[name] = min(trips)
    return {"temperatures_c": temperatures, "throttles_at_c": limits}


def _throttling_trips(lines: Lines, zone: str) -> Iterator[float]:
    """A Jetson's passive trip point at 70 °C drives nothing but a warning that its surface is hot."""
    own = {path.removeprefix(f"{zone}/"): line for path, line in lines.items() if path.startswith(f"{zone}/")}
    for name, kind in own.items():
        if kind == "passive" and (trip := re.fullmatch(r"trip_point_([0-9]+)_type", name)):
            driven = [
                own.get(binding.replace("_trip_point", "/type"), "")
                for binding, number in own.items()
                if binding.endswith("_trip_point") and number == trip[1]
            ]
            celsius = (_integer(own, f"trip_point_{trip[1]}_temp") or 0) / 1000
            if celsius > 0 and not (driven and all(map(_NOT_THROTTLING.search, driven))):
                yield celsius


def _firmware_throttled(lines: Lines, pi_firmware: str) -> bool | None:
    """`vcgencmd` needs the group `video`. Anyone may read the alarm, which tells of low voltage alone."""
    if flags := re.search(r"throttled=0x([0-9a-fA-F]+)", pi_firmware):
        return bool(int(flags[1], 16) & _PI_THROTTLED_NOW)
    for monitor in _folders(lines, _MONITORS, "in0_lcrit_alarm"):
        if lines.get(f"{monitor}/name") == "rpi_volt":
            return lines[f"{monitor}/in0_lcrit_alarm"] == "1"
    return None


def _clocks(lines: Lines) -> Json:
    """Keyed by cpufreq policy, which is named after the first core of its cluster."""
    files = {
        "cpu_khz": "scaling_cur_freq",
        "cpu_limit_khz": "scaling_max_freq",
        "cpu_max_khz": "cpuinfo_max_freq",
    }
    clocks: Json = {key: {} for key in (*files, "governors")}
    for key, file in files.items():
        for policy in _folders(lines, POLICIES, file):
            if khz := _integer(lines, f"{policy}/{file}"):
                clocks[key][policy.rpartition("/")[2]] = khz
    for policy in _folders(lines, POLICIES, "scaling_governor"):
        clocks["governors"][policy.rpartition("/")[2]] = lines[f"{policy}/scaling_governor"]
    return clocks


def _load(lines: Lines) -> Json:
    load: Json = {}
    if average := re.match(r"[0-9]+\.[0-9]+", lines.get("/proc/loadavg", "")):
        load["load_average"] = float(average[0])
    ticks = [int(field) for field in re.findall(r"[0-9]+", lines.get("/proc/stat", ""))]
    if len(ticks) >= 8 and any(ticks):
        user, nice, system, _idle, _iowait, irq, softirq, steal = ticks[:8]
        load["cpu_busy_s"] = (user + nice + system + irq + softirq + steal) / 100  # USER_HZ
    return load


def _battery(lines: Lines) -> Json | None:
    for supply in _folders(lines, _SUPPLIES, "capacity"):
        # A mouse's battery has the scope "Device".
        if lines.get(f"{supply}/type") == "Battery" and lines.get(f"{supply}/scope") != "Device":
            level = _integer(lines, f"{supply}/capacity")
            return {"percent": level, "charging": lines.get(f"{supply}/status") == "Charging"}
    return None
