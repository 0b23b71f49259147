"""Runs a command in a mount namespace whose /sys/class holds a synthetic power meter.

The simulated machine draws `IDLE_WATTS`, and `CORE_WATTS` for each core that the runner keeps busy. The meter
has 2% of noise and is updated every 100 ms, and its counters wrap every few seconds.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

IDLE_WATTS, CORE_WATTS = 2.0, 5.0
PERIOD_S = 0.1
RANGE_UJ = 7_000_003
CLASS = Path("/sys/class")
PRIVATELY = ("unshare", "--map-root-user", "--mount", "--propagation=private")


def under(kind, *command):
    return [*PRIVATELY, sys.executable, __file__, os.readlink("/proc/self/ns/mnt"), kind, *map(str, command)]


def true_joules(launch, core_watts=CORE_WATTS):
    """For one inference of a launch's folder, from its CPU time alone."""
    windows = json.loads((launch / "result.json").read_text())["windows"]
    idle, work = (
        [
            sum(key(one) for one in part)
            for key in (lambda w: w["cpu_ns"], lambda w: w["end_ns"] - w["start_ns"])
        ]
        for part in (windows[::2], windows[1::2])
    )
    busy_ns = work[0] - idle[0] / idle[1] * work[1]
    return core_watts * busy_ns / 1e9 / sum(one["inferences"] for one in windows)


def rapl(_, joules):
    """The package is 80% and the memory 20%. The other zones must not be added."""
    zones = {
        "intel-rapl:0": ("package-0", 0.8),
        "intel-rapl:0:0": ("core", 0.6),
        "intel-rapl:0:1": ("dram", 0.2),
        "intel-rapl:1": ("psys", 1.3),
        "intel-rapl-mmio:0": ("package-0", 0.8),
    }
    for zone, (name, share) in zones.items():
        yield f"powercap/{zone}/name", name
        yield f"powercap/{zone}/max_energy_range_uj", RANGE_UJ
        yield f"powercap/{zone}/energy_uj", int(joules * share * 1e6) % RANGE_UJ


def ina3221(watts, _):
    yield "hwmon/hwmon1/name", "ina3221"
    channels = {1: ("VDD_IN", 1), 2: ("VDD_CPU_GPU_CV", 0.6), 3: ("NC", 3), 7: ("sum of shunt voltages", 2)}
    for channel, (label, share) in channels.items():
        yield f"hwmon/hwmon1/in{channel}_label", label
        yield f"hwmon/hwmon1/in{channel}_input", 5000
        yield f"hwmon/hwmon1/curr{channel}_input", round(watts * share / 5 * 1000)


def pmic(watts, _):
    lines = [
        f"VDD_CORE_A current(7)={watts * 0.75 / 0.9:.8f}A",
        f"3V3_SYS_A current(1)={watts * 0.25 / 3.3:.8f}A",
    ]
    lines += [
        "VDD_CORE_V volt(15)=0.90000000V",
        "3V3_SYS_V volt(9)=3.30000000V",
        "EXT5V_V volt(24)=5.06000000V",
    ]
    yield "pmic_read_adc", "\n".join(lines)


def absent(*_):
    return ()


def heating(_, joules):
    """No meter, but a sensor that warms with the energy drawn."""
    yield "thermal/thermal_zone0/type", "cpu-thermal"
    yield "thermal/thermal_zone0/temp", int(40_000 + 100 * joules)


def _publish(files):
    for name, text in files:
        path = CLASS / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_name("new").write_text(f"{text}\n")
        path.with_name("new").replace(path)


def _runners_cpu_seconds():
    """By process, for the runners of this namespace."""
    used, here = Counter(), os.readlink("/proc/self/ns/mnt")
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            if os.readlink(f"/proc/{pid}/ns/mnt") == here and "ptebench-runner" in os.readlink(
                f"/proc/{pid}/exe"
            ):
                used[pid] = time.clock_gettime(~int(pid) << 3 | 2)  # as clock_getcpuclockid makes it
    return used


def main(outer_namespace, kind, *command):
    meter = {one.__name__: one for one in (rapl, ina3221, pmic, absent, heating)}[kind]
    assert os.readlink("/proc/self/ns/mnt") != outer_namespace, "this must not touch the real /sys"
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", CLASS], check=True)
    _publish(meter(IDLE_WATTS, 0))
    with tempfile.TemporaryDirectory() as tools:
        if meter is pmic:
            Path(tools, "vcgencmd").write_text(f'#!/bin/sh\nexec cat "{CLASS}/$1"\n')
            Path(tools, "vcgencmd").chmod(0o755)
        process = subprocess.Popen(command, env={**os.environ, "PATH": f"{tools}:{os.environ['PATH']}"})
        noise, joules, earlier, then = random.Random(0), 0.0, Counter(), time.monotonic()
        while process.poll() is None:
            time.sleep(PERIOD_S)
            used, now = _runners_cpu_seconds(), time.monotonic()
            step = (IDLE_WATTS * (now - then) + CORE_WATTS * (used - earlier).total()) * noise.gauss(1, 0.02)
            joules += step
            _publish(meter(step / (now - then), joules))
            earlier, then = used, now
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
