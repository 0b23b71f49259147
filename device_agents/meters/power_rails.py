"""The rails of a phone with a power monitor, such as a Pixel 6 or later. They hold on USB power."""

from pathlib import Path

from device_agents.contract import Json
from device_agents.meters import perfetto
from device_agents.meters.meter import Meter, Rail
from device_agents.meters.power_trace import read_trace


def _read(folder: Path, result: Json) -> list[Rail]:
    trace = read_trace(folder, result)
    return [Rail(trace.names.get(index, f"rail {index}"), joules) for index, joules in trace.joules.items()]


METER = Meter(
    "power_rails",
    "the phone's power rails",
    "the parts without a monitored rail, and the converters' own losses",
    cumulative=True,
    watts=(0.05, 40),
    find=perfetto.find,
    read=_read,
)
