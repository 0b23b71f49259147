"""The converters in a Raspberry Pi 5's power chip."""

import re
from collections import defaultdict
from pathlib import Path

from device_agents.contract import Json, Shell
from device_agents.meters.meter import LOG, Meter, Rail, Recorder, Unusable, sampled
from device_agents.state.samples import read_samples

_COMMAND = "vcgencmd pmic_read_adc 2>&1"
_READING = re.compile(r"(\w+)_([AV]) (?:current|volt)\(\d+\)=(-?[0-9]+\.[0-9]+)\2")


def watts_by_rail(said: str) -> dict[str, float]:
    """The supply and the clock's battery have a voltage alone."""
    values = {(name, unit): float(value) for name, unit, value in _READING.findall(said)}
    return {
        name: amperes * values[name, "V"]
        for (name, unit), amperes in values.items()
        if unit == "A" and (name, "V") in values
    }


def _find(shell: Shell | None) -> Recorder | None:
    said = shell.run(f"command -v vcgencmd >/dev/null && {_COMMAND}").stdout.strip() if shell else ""
    if said and not watts_by_rail(said):
        raise Unusable(
            f"vcgencmd read no power ({said.splitlines()[0]})",
            "It takes a Raspberry Pi 5, and a user in the group `video`.",
        )
    return sampled(0.05, command=_COMMAND) if said else None


def _read(folder: Path, _: Json) -> list[Rail]:
    readings = defaultdict(list)
    for sample in read_samples(folder / LOG)[1]:
        for name, watts in watts_by_rail(sample["said"] or "").items():
            readings[name].append((sample["ns"] / 1e9, watts))
    return [Rail(name, watts) for name, watts in readings.items()]


METER = Meter(
    "pmic",
    "the Raspberry Pi's PMIC",
    "USB, HATs, NVMe and the converters' own losses",
    cumulative=False,
    watts=(0.3, 40),
    find=_find,
    read=_read,
)
