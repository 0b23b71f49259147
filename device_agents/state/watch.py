"""The device's state during a launch: probes for the runner's sampler, and the readings in their logs."""

from pathlib import Path

from device_agents.contract import DeviceInfo, Json, Shell
from device_agents.profilers.trial import is_installed
from device_agents.state import android, linux
from device_agents.state.heat import APPLE_THERMAL_STATES
from device_agents.state.reader import first_lines
from device_agents.state.samples import read_samples

LOGS = FILES_LOG, SERVICE_LOG = "sensors.jsonl", "service.jsonl"
_MOST_CORES = 0.004  # for each of two probes


def probes(shell: Shell | None, info: DeviceInfo, period_s: float) -> list[Json]:
    shell = shell if info.platform in ("linux", "android") else None
    lines = first_lines(shell, [*linux.CHANGING_FILES, *linux.CONSTANT_FILES])
    constants = {path: line for path, line in lines.items() if linux.is_constant(path)}
    files = [path for path in lines if path not in constants]
    found: list[Json] = [{"log": FILES_LOG, "files": files, "constants": constants}]
    if info.platform == "android":
        found.append({"log": SERVICE_LOG, "command": f"{android.THERMAL_COMMAND} 2>/dev/null"})
    elif shell and is_installed(shell, linux.PI_PROGRAM):
        found.append({"log": SERVICE_LOG, "command": f"{linux.PI_COMMAND} 2>/dev/null"})
    return [{**probe, "period_s": period_s, "most_cores": _MOST_CORES} for probe in found]


def readings(folder: Path) -> list[list[Json]]:
    """For each probe: as `StateReader` gives them, with the sample's `ns`, `cpu_ns` and `cost_ns`."""
    logs = (read_samples(folder / name) for name in LOGS if (folder / name).exists())
    return [[_reading(probe, sample) for sample in samples] for probe, samples in logs]


def _reading(probe: Json, sample: Json) -> Json:
    said = sample.get("said") or ""
    lines = zip(probe.get("files", ()), sample["lines"], strict=True)
    state = linux.parse(
        probe.get("constants", {}) | {path: line.strip() for path, line in lines if line}, said
    )
    if sample.get("thermal_state") in APPLE_THERMAL_STATES:
        state["thermal_status"] = APPLE_THERMAL_STATES[sample["thermal_state"]]
    return {**state, **android.parse(said, ""), **{key: sample[key] for key in ("ns", "cpu_ns", "cost_ns")}}
