"""The state that the kernel publishes, parsed from the first line of each file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatch

from device_agents.contract import Json

POLICIES = "/sys/devices/system/cpu/cpufreq"
_ZONES = "/sys/class/thermal"
_SUPPLIES = "/sys/class/power_supply"
_PI_FIRMWARE = "/sys/devices/platform/soc*/soc*firmware/get_throttled"
_PI_THROTTLED_NOW = 0b1111  # the higher bits say what has happened since boot

CONSTANT_FILES = (
    f"{_ZONES}/thermal_zone*/type",
    f"{_ZONES}/thermal_zone*/trip_point_*_type",
    f"{_ZONES}/thermal_zone*/trip_point_*_temp",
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
    _PI_FIRMWARE,
)

Lines = Mapping[str, str]


def is_constant(path: str) -> bool:
    return any(fnmatch(path, pattern) for pattern in CONSTANT_FILES)


def is_plausible(celsius: float) -> bool:
    """Unused sensors read 0, -273 or some large sentinel."""
    return celsius != 0 and -40 < celsius < 150


def parse(lines: Lines) -> Json:
    state = {**_thermal(lines), **_clocks(lines), **_load(lines), "battery": _battery(lines)}
    for path, line in lines.items():
        if path.endswith("/get_throttled"):
            with suppress(ValueError):
                state["firmware_throttled"] = bool(int(line, 16) & _PI_THROTTLED_NOW)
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
        name = f"{name} ({folder})" if name in temperatures else name
        temperatures[name] = celsius
        trips = [
            (_integer(lines, path.removesuffix("type") + "temp") or 0) / 1000
            for path, kind in lines.items()
            if kind == "passive" and path.startswith(f"{zone}/trip_point_")
        ]
        if trips := [trip for trip in trips if trip > 0]:
            limits[name] = min(trips)
    return {"temperatures_c": temperatures, "throttles_at_c": limits}


def _clocks(lines: Lines) -> Json:
    """Keyed by cpufreq policy, which is named after the first core of its cluster."""
    clocks: Json = {"cpu_khz": {}, "cpu_limit_khz": {}, "governors": {}}
    for key, file in (("cpu_khz", "scaling_cur_freq"), ("cpu_limit_khz", "scaling_max_freq")):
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
