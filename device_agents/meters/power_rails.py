"""The rails of a phone with a power monitor, such as a Pixel 6 or later. They hold on USB power."""

import re
from pathlib import Path

from device_agents.contract import Json
from device_agents.meters import perfetto
from device_agents.meters.meter import Meter, Rail
from device_agents.meters.power_trace import read_trace

# Such as a Pixel 10's VSYS_PWR_VBATT. It feeds the other rails, and USB power takes its place.
_BATTERY = re.compile(r"(?:^|[^a-z])v?bat(?:t|tery)?$", re.IGNORECASE)


def _read(folder: Path, result: Json) -> list[Rail]:
    trace = read_trace(folder, result)
    named = ((trace.names.get(index, f"rail {index}"), joules) for index, joules in trace.joules.items())
    return [Rail(name, joules, counted=not _BATTERY.search(name)) for name, joules in named]


METER = Meter(
    "power_rails",
    "the phone's power rails",
    "the parts without a monitored rail, and the converters' own losses",
    cumulative=True,
    watts=(0.05, 40),
    find=perfetto.find,
    read=_read,
    rails_may_nest=True,
)
