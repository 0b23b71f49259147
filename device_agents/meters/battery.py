"""A phone's battery current, which tells what the phone draws only while nothing else feeds it."""

import re
from pathlib import Path

from device_agents.contract import Json
from device_agents.meters import perfetto
from device_agents.meters.meter import Meter, Rail, Unusable
from device_agents.meters.power_trace import read_trace

_UNPLUG = "Unplug it, and connect through wireless debugging."
# Vendors use thousandths where Android specifies millionths. No phone spans a factor of 1000, so size tells.
_AMPERES, _VOLTS = (0.02, 10.0), (2.5, 10.0)


def _read(folder: Path, result: Json) -> list[Rail]:
    trace = read_trace(folder, result)
    state = (folder / perfetto.BATTERY_STATE).read_text(errors="replace")
    if "powered: true" in state or "powered: false" not in state or "UPDATES STOPPED" in state:
        raise Unusable(
            "The phone has no usable power rails, and its battery tells nothing while it may be plugged in",
            _UNPLUG,
        )
    currents = [current for _, current in trace.currents]
    if not any(currents):
        raise Unusable(
            "The phone reports neither power rails nor its battery's current", "Use another phone."
        )
    if min(currents) < 0 < max(currents):  # which of the two means draining is the vendor's choice
        raise Unusable("The battery's current changed direction, so it was charged meanwhile", _UNPLUG)
    voltages = [*trace.voltages.values()] or [*map(int, re.findall(r"^\s*voltage: (\d+)", state, re.M))]
    usual = sum(voltages) / max(1, len(voltages))
    scale = _scale("current", max(map(abs, currents)), _AMPERES) * _scale("voltage", usual, _VOLTS)
    watts = [(at, abs(current) * trace.voltages.get(at, usual) * scale) for at, current in trace.currents]
    return [Rail("battery", watts)]


def _scale(what: str, reading: float, plausible: tuple[float, float]) -> float:
    for scale in (1e-6, 1e-3):
        if plausible[0] <= reading * scale <= plausible[1]:
            return scale
    raise Unusable(
        f"The battery's {what} reads {reading:.0f}, which fits no known unit", "Use another phone."
    )


METER = Meter(
    "battery",
    "the battery's current",
    "the battery's own losses; the screen and the radios count as idle power",
    cumulative=False,
    watts=(0.05, 40),
    find=perfetto.find,
    read=_read,
    window_s=6.0,  # gauges smooth their readings over a second or more
)
