"""A Jetson's power monitors, through hwmon."""

import re
from pathlib import Path

from device_agents.contract import Json, Shell
from device_agents.meters.meter import LOG, Meter, Rail, Recorder, Unusable, integers, sampled
from device_agents.state.reader import first_lines
from device_agents.state.samples import read_samples

_MONITORS = "/sys/class/hwmon/hwmon*"
_TOTALS = ("VDD_IN", "POM_5V_IN")
_PARTS = {"VDDQ_VDD2_1V8AO": "VIN_SYS_5V0"}  # on an AGX Orin, the one is fed by the other


def _find(shell: Shell | None) -> Recorder | None:
    # Only channels 1 to 3 are rails: 7 is the sum of their shunts.
    patterns = ("name", "in[1-3]_label", "in[1-3]_input", "curr[1-3]_input")
    lines = first_lines(shell, [f"{_MONITORS}/{pattern}" for pattern in patterns])
    names, files = [], []
    for path, label in sorted(lines.items()):
        channel = re.fullmatch(r"(.*)/in(\d)_label", path)
        if channel and lines.get(f"{channel[1]}/name") == "ina3221" and label != "NC":
            names.append(label)
            files += [f"{channel[1]}/{kind}{channel[2]}_input" for kind in ("in", "curr")]
    if unread := [file for file in files if file not in lines]:
        raise Unusable(f"The INA3221's {unread[0]} cannot be read", "Allow that with `sudo chmod a+r`.")
    return sampled(0.05, files=files, rails=names) if names else None


def _read(folder: Path, _: Json) -> list[Rail]:
    probe, samples = read_samples(folder / LOG)
    names, rails = probe["rails"], []
    total = next((name for name in names if name in _TOTALS), None)
    for index, name in enumerate(names):
        millivolts = dict(integers(samples, 2 * index))
        currents = integers(samples, 2 * index + 1)
        watts = [(at, millivolts[at] * milliamps / 1e6) for at, milliamps in currents if at in millivolts]
        rails.append(Rail(name, watts, name == total if total else _PARTS.get(name) not in names))
    return rails


METER = Meter(
    "ina3221",
    "the board's INA3221 monitors",
    "the carrier board, and what is plugged into it",
    cumulative=False,
    watts=(0.3, 250),
    find=_find,
    read=_read,
)
