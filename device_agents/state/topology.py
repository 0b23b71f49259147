"""Which cores `--cpus` names on a given device."""

import re
from collections.abc import Sequence

from device_agents.contract import Cpu, DeviceInfo
from device_agents.errors import DeviceError, UsageError

_IN_ORDER_CORE = re.compile(r"Cortex-A(7|3[245]|5[35]|5[12]0)\b|Silver")
_SAME_CLUSTER = 1.1  # a chip's favoured cores boost a little higher than their equals
_MOST_CPUS = 4096


def parse_cpu_list(text: str) -> list[int]:
    """Reads a list such as `0,4-7`."""
    cpus: set[int] = set()
    for part in text.split(","):
        span = re.fullmatch(r"\s*([0-9]{1,4})(?:-([0-9]{1,4}))?\s*", part)
        if not span or not int(span[1]) <= int(span[2] or span[1]) < _MOST_CPUS:
            raise UsageError(f"{text!r} names no cores", "Give big, little or a list such as 0,4-7.")
        cpus.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(cpus)


def choose_cpus(choice: str, info: DeviceInfo) -> list[int]:
    if info.platform in ("ios", "macos"):
        raise DeviceError(f"{info.platform} does not let a process choose its cores", "Leave out --cpus.")
    present = [cpu.index for cpu in info.cpus]
    if choice in ("big", "little"):
        if not present:
            raise DeviceError("The device does not describe its cores", "Give --cpus a list such as 4-7.")
        return cpus_of_kind(choice, info.cpus)
    chosen = parse_cpu_list(choice)
    if present and (absent := [index for index in chosen if index not in present]):
        raise DeviceError(
            f"The device has no core {absent[0]}", f"Choose --cpus among {', '.join(map(str, present))}."
        )
    return chosen


def cpus_of_kind(kind: str, cpus: Sequence[Cpu]) -> list[int]:
    """`kind` is big or little. Where all are alike, either means all."""
    present, little = [cpu.index for cpu in cpus], little_cpus(cpus)
    return [index for index in present if (index in little) == (kind == "little")] or present


def little_cpus(cpus: Sequence[Cpu]) -> list[int]:
    """The slowest kind of core. None is little where all are alike."""
    little = [cpu for cpu in cpus if _IN_ORDER_CORE.search(cpu.core or "")]
    if len(little) in (0, len(cpus)):
        speeds = _speeds(cpus)
        little = [cpu for cpu in cpus if speeds[cpu.index] <= min(speeds.values()) * _SAME_CLUSTER]
    return [cpu.index for cpu in little] if len(little) < len(cpus) else []


def fastest_cpus(cpus: Sequence[Cpu], count: int) -> list[int]:
    """The fastest first. Among equals the last ones, since the first core takes most interrupts."""
    speeds, little = _speeds(cpus), little_cpus(cpus)
    ranked = sorted(speeds, key=lambda index: (index not in little, speeds[index], index), reverse=True)
    return ranked[:count]


def _speeds(cpus: Sequence[Cpu]) -> dict[int, int]:
    """The scheduler's capacities where they tell cores apart, else the highest clocks."""
    for speeds in ([cpu.capacity or 0 for cpu in cpus], [cpu.max_khz or 0 for cpu in cpus]):
        if all(speeds) and len(set(speeds)) > 1:
            return {cpu.index: speed for cpu, speed in zip(cpus, speeds, strict=True)}
    return {cpu.index: 1 for cpu in cpus}
