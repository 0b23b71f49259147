"""Intel's and AMD's energy counters, through powercap."""

from itertools import accumulate, pairwise
from pathlib import Path

from device_agents.contract import Json, Shell
from device_agents.meters.meter import LOG, Meter, Rail, Recorder, Unusable, integers, sampled
from device_agents.state.reader import first_lines
from device_agents.state.samples import read_samples

_ZONES = "/sys/class/powercap/intel-rapl:"  # not intel-rapl-mmio, which repeats the package


def _find(shell: Shell | None) -> Recorder | None:
    lines = first_lines(shell, [f"{_ZONES}*/{file}" for file in ("name", "energy_uj", "max_energy_range_uj")])
    names = {
        path.removesuffix("/name"): line for path, line in sorted(lines.items()) if path.endswith("/name")
    }
    if not names:
        return None
    if any(f"{folder}/energy_uj" not in lines for folder in names):
        raise Unusable(
            "RAPL's counters may not be read by this user",
            f"Run `sudo chmod a+r {_ZONES}*/energy_uj` on the device.",
        )
    has_packages = any(name.startswith("package") for name in names.values())
    zones = []
    for folder, name in names.items():
        parent, limit = names.get(folder.rpartition(":")[0]), lines.get(f"{folder}/max_energy_range_uj", "")
        # `core` and `uncore` are parts of their package, and `psys` holds all. Memory is apart, though below.
        counted = name.startswith(("package", "dram")) if has_packages else parent is None
        label = f"{parent}/{name}" if parent else name
        zones.append({"name": label, "counted": counted, "range": int(limit) if limit.isdecimal() else None})
    return sampled(0.02, files=[f"{folder}/energy_uj" for folder in names], zones=zones)


def _read(folder: Path, _: Json) -> list[Rail]:
    probe, samples = read_samples(folder / LOG)
    return [_rail(zone, integers(samples, column)) for column, zone in enumerate(probe["zones"])]


def _rail(zone: Json, counts: list[tuple[float, int]]) -> Rail:
    steps = [after - before for (_, before), (_, after) in pairwise(counts)]
    if zone["counted"] and "/" not in zone["name"] and not any(steps):
        raise Unusable(f"RAPL's {zone['name']} never moved", "A hypervisor or the firmware may freeze it.")
    if zone["range"]:
        steps = [step % zone["range"] if step < 0 else step for step in steps]
    totals = zip(counts, accumulate(steps, initial=0), strict=False)
    return Rail(zone["name"], [(seconds, total / 1e6) for (seconds, _), total in totals], zone["counted"])


METER = Meter(
    "rapl",
    "the processor's RAPL counters",
    "storage, fans, separate GPUs, the supply's losses, and memory unless it has a dram rail",
    cumulative=True,
    watts=(0.2, 2000),
    find=_find,
    read=_read,
)
