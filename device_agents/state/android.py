"""The state that Android's services tell an unrooted shell."""

import re

from device_agents.contract import Json
from device_agents.state.linux import is_plausible

_SENSOR = re.compile(r"Temperature\{mValue=(-?[0-9]+(?:\.[0-9]+)?), mType=(-?[0-9]+), mName=([^,]*),")
_BATTERY_LIMIT_TYPES = ("6", "7", "8")  # volts, amperes and percent, dressed as temperatures
_CHARGING = "2"


THERMAL_COMMAND = "dumpsys thermalservice"
# What `parse` takes, in order. The power service's whole dump is tens of kilobytes.
COMMANDS = (
    THERMAL_COMMAND,
    "dumpsys battery",
    "dumpsys power | grep -E 'mWakefulness=|Battery Saver is currently|mLowPowerModeEnabled='",
)


def parse(thermal_service: str, battery_service: str, power_service: str = "") -> Json:
    return {**_thermal(thermal_service), **_battery(battery_service), **_power(power_service)}


def _thermal(dump: str) -> Json:
    state: Json = {}
    if "HAL Ready: false" in dump:
        return state  # its status then stays 0 however hot the phone is
    if status := re.search(r"^Thermal Status: ([0-9]+)", dump, re.MULTILINE):
        state["thermal_status"] = int(status[1])
    # The section of cached temperatures, which comes first, goes stale.
    current = re.split(r"\n(?=\S)", dump.partition("Current temperatures from HAL:")[2])[0]
    temperatures = {
        name: round(float(value), 2)
        for value, kind, name in _SENSOR.findall(current)
        if kind not in _BATTERY_LIMIT_TYPES and is_plausible(float(value))
    }
    if temperatures:
        state["temperatures_c"] = temperatures
    return state


def _battery(dump: str) -> Json:
    fields = dict(re.findall(r"^\s*([\w ]+): (-?[0-9]+)\s*$", dump, re.MULTILINE))
    if "level" not in fields or "present: false" in dump:
        return {}
    battery: Json = {
        "percent": round(100 * int(fields["level"]) / (int(fields.get("scale", 0)) or 100)),
        "charging": fields.get("status") == _CHARGING,
    }
    if sources := re.findall(r"^\s*\w+ powered: (true|false)", dump, re.MULTILINE):
        battery["plugged"] = "true" in sources
    if is_plausible(celsius := int(fields.get("temperature", 0)) / 10):
        battery["temperature_c"] = celsius
    return {"battery": battery}


def _power(dump: str) -> Json:
    state: Json = {}
    if wakefulness := re.search(r"mWakefulness=([A-Za-z]+)", dump):
        state["screen_on"] = wakefulness[1] in ("Awake", "Dreaming")  # an always-on display is "Dozing"
    if saver := re.search(r"(?:Battery Saver is currently: |mLowPowerModeEnabled=)(\w+)", dump):
        state["battery_saver"] = saver[1] not in ("OFF", "false")  # the second is Android 8's wording
    return state
