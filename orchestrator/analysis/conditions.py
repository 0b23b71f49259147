"""The device's state around each launch, as figures, warnings and tracks of the trace."""

from collections.abc import Iterator, Mapping, Sequence

from device_agents.contract import Cpu, Json
from device_agents.state.heat import APPLE_THERMAL_STATES, too_hot
from device_agents.state.topology import little_cpus
from orchestrator.analysis import hindrances, steadiness
from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.result.device import LaunchState, StateSummary
from orchestrator.catalogue.warnings import Warn
from orchestrator.readings.cores import parked_cpus, pooled_launches
from orchestrator.runfolder import Launch

_BUSY_CORES = 0.5
_SHORTEST_LOAD_WINDOW_S = 0.2  # the kernel counts in hundredths of a second
_LOW_BATTERY_PERCENT = 15


def analyse(draft: Draft) -> None:
    launches = sorted(draft.folder.launches(), key=lambda launch: launch.outcome["started"])
    entries = [_entry(launch) for launch in launches]
    timed = [entry for entry in entries if hindrances.is_timed(entry["pass"])] or entries
    summary = _summary(timed)
    draft.result["device_state"] = {**summary, "launches": entries}
    for figure, value in summary.items():
        if value is None:
            reason = (
                "the launches were too short" if figure == "other_load_cores" and _has_load(timed) else None
            )
            draft.unmeasured(f"device_state.{figure}", reason or "the device does not report it")
    _warn_of_heat(draft, timed)
    _warn_of_disturbance(draft, summary)
    _warn_of_unmet_requests(draft, timed)
    hindrances.check(draft, launches, _readings(timed))
    steadiness.check(draft, [launch.result for launch in pooled_launches(draft.folder)])
    if entries:
        draft.tracks["Device state"] = _tracks(entries)


def _entry(launch: Launch) -> LaunchState:
    outcome, result = launch.outcome, launch.result if launch.ok else {}
    state = outcome.get("state") or {}
    before, after = dict(state.get("before", {})), dict(state.get("after", {}))
    if result.get("thermal_state") in APPLE_THERMAL_STATES:
        after["thermal_status"] = APPLE_THERMAL_STATES[result["thermal_state"]]
    return {
        "pass": outcome["pass"],
        "index": outcome["index"],
        "started": outcome["started"],
        "seconds": outcome["seconds"],
        "before": before,
        "after": after,
        "other_cpu_s": _other_cpu_s(before, after, result),
        "threads": result.get("threads"),
        "cpus": result.get("cpus"),
        "parked_cpus": parked_cpus(result) if "at_end" in result else None,
        "slept_s": hindrances.slept_s(result),
    }


def _other_cpu_s(before: Json, after: Json, result: Json) -> float | None:
    """At least this much was not ours: starting a launch and fetching its files may take one whole core."""
    if "cpu_busy_s" not in before or "cpu_busy_s" not in after or result.get("cpu_time_ns") is None:
        return None
    runners_s = (result["cpu_time_ns"] + result.get("partner_cpu_time_ns", 0)) / 1e9
    measuring_ns = sum(
        result.get(key) or 0 for key in ("load_ns", "first_inference_ns", "waiting_ns", "measured_ns")
    )
    measuring_ns += sum(sum(result.get(key) or ()) for key in ("warmup_ns", "untimed_ns", "latency_ns"))
    if generation := result.get("generation"):
        runs = (generation["first"], *generation["runs"])
        measuring_ns += sum(run["ttft_ns"] + sum(run["token_ns"]) for run in runs)
    agent_s = max(0.0, after["time"] - before["time"] - measuring_ns / 1e9)
    return float(after["cpu_busy_s"] - before["cpu_busy_s"] - runners_s - agent_s)


def _readings(entries: Sequence[LaunchState]) -> list[Json]:
    return [reading for entry in entries for reading in (entry["before"], entry["after"])]


def _has_load(entries: Sequence[LaunchState]) -> bool:
    return any(entry["other_cpu_s"] is not None for entry in entries)


def _other_load(entries: Sequence[LaunchState]) -> float | None:
    """The mean number of cores that anything but the runner kept busy."""
    known = [entry for entry in entries if entry["other_cpu_s"] is not None]
    seconds = sum(entry["after"]["time"] - entry["before"]["time"] for entry in known)
    if seconds < _SHORTEST_LOAD_WINDOW_S:
        return None
    return max(0.0, float(sum(entry["other_cpu_s"] or 0.0 for entry in known) / seconds))


def _summary(entries: Sequence[LaunchState]) -> StateSummary:
    readings = _readings(entries)
    temperatures = [value for reading in readings for value in reading.get("temperatures_c", {}).values()]
    statuses = [reading["thermal_status"] for reading in readings if "thermal_status" in reading]
    charges = [reading.get("battery", {}).get("percent") for reading in readings]
    return {
        "max_temperature_c": max(temperatures, default=None),
        "max_thermal_status": max(statuses, default=None),
        "min_battery_percent": min((charge for charge in charges if charge is not None), default=None),
        "other_load_cores": _other_load(entries),
        "cooldown_s": sum(reading.get("cooldown", {}).get("seconds", 0.0) for reading in readings),
    }


def _warn_of_heat(draft: Draft, entries: Sequence[LaunchState]) -> None:
    readings = _readings(entries)
    if any(reading.get("cooldown", {}).get("timed_out") for reading in readings):
        draft.warn(
            Warn.STILL_HOT,
            f"The device was still hot after a wait of {draft.folder.case.settings.cooldown:g} s",
            "Raise --cooldown, or take the device out of its case and off its charger.",
        )
    if evidence := next(_signs_of_throttling(readings), None):
        draft.warn(
            Warn.THROTTLING,
            f"The device was throttled while it was measured: {evidence}",
            "Cool it and check its power supply, or use fewer --threads or --iterations.",
        )


def _signs_of_throttling(readings: Sequence[Json]) -> Iterator[str]:
    highest: dict[str, int] = {}
    for reading in readings:
        if evidence := too_hot(reading):
            yield evidence
        if reading.get("firmware_throttled"):
            yield "its firmware reports low voltage or capped clocks"
        for policy, khz in reading.get("cpu_limit_khz", {}).items():
            if khz < highest.setdefault(policy, khz):
                yield f"the clock limit of {policy} fell from {highest[policy] // 1000} to {khz // 1000} MHz"
            highest[policy] = khz


def _warn_of_disturbance(draft: Draft, summary: StateSummary) -> None:
    if (load := summary["other_load_cores"]) is not None and load >= _BUSY_CORES:
        draft.warn(
            Warn.OTHER_LOAD,
            f"Other work kept at least {load:.1f} cores busy during the launches",
            "Stop it if you can. `orchestrate ab` compares two models fairly in spite of it.",
        )
    if (charge := summary["min_battery_percent"]) is not None and charge <= _LOW_BATTERY_PERCENT:
        draft.warn(
            Warn.LOW_BATTERY,
            f"The battery was at {charge}%, where power saving may lower clocks",
            "Charge it.",
        )


def _warn_of_unmet_requests(draft: Draft, entries: Sequence[LaunchState]) -> None:
    for reading in _readings(entries):
        if reason := reading.get("stable_clocks", {}).get("reason"):
            draft.warn(
                Warn.CLOCKS_NOT_FIXED,
                f"--stable-clocks had no effect ({reason})",
                "It needs Android 11 or later, or write access to the cores' scaling_governor.",
            )
    choice = draft.folder.case.settings.cpus
    if choice in ("big", "little"):
        cpus = [Cpu(**cpu) for cpu in (draft.folder.note("device") or {}).get("cpus", ())]
        if cpus and not little_cpus(cpus):
            draft.warn(
                Warn.UNIFORM_CORES,
                f"The device's cores are all alike, so --cpus {choice} chose them all",
                "Give --cpus a list to use fewer.",
            )


def _tracks(entries: Sequence[LaunchState]) -> list[Json]:
    """Time runs from the first reading."""
    origin = min(entries[0]["started"], entries[0]["before"].get("time", entries[0]["started"]))
    events = []
    for entry in entries:
        span = {"ts": (entry["started"] - origin) * 1e6, "dur": entry["seconds"] * 1e6}
        events.append(
            {"ph": "X", "cat": "launch", "name": f"{entry['pass']} {entry['index']}", "tid": 0, **span}
        )
        for reading in _readings([entry]):
            counters = counters_of(reading)
            if reading is entry["before"] and (load := _other_load([entry])) is not None:
                counters["Other load"] = {"cores": load}
            moment = (reading.get("time", entry["started"]) - origin) * 1e6
            events += counter_events(counters, moment)
    return events


def counter_events(counters: Mapping[str, Mapping[str, object]], microseconds: float) -> list[Json]:
    return [
        {"ph": "C", "name": name, "tid": 0, "ts": microseconds, "args": values}
        for name, values in counters.items()
    ]


def counters_of(reading: Json) -> dict[str, Json]:
    battery = reading.get("battery", {})
    counters = {
        "Temperature (°C)": {**reading.get("temperatures_c", {}), "battery": battery.get("temperature_c")},
        "Thermal": {"status": reading.get("thermal_status")},
        "Clock (MHz)": {policy: khz / 1000 for policy, khz in reading.get("cpu_khz", {}).items()},
        "Clock limit (MHz)": {policy: khz / 1000 for policy, khz in reading.get("cpu_limit_khz", {}).items()},
        "Battery": {"percent": battery.get("percent")},
        "Load average": {"1 min": reading.get("load_average")},
    }
    known = {name: {k: v for k, v in values.items() if v is not None} for name, values in counters.items()}
    return {name: values for name, values in known.items() if values}
