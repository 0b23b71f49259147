"""The few fields of a Perfetto trace that tell of power. Measuring may not need the protobuf package."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from device_agents.contract import Json
from device_agents.meters.meter import Unusable
from device_agents.meters.perfetto import COMPLAINT, REMEDY, TRACE

_PACKET, _TIMESTAMP, _BATTERY, _POWER_RAILS = 1, 8, 38, 40
_DESCRIPTOR, _ENERGY_DATA = 1, 2
_INDEX, _RAIL_NAME, _TIMESTAMP_MS, _ENERGY = 1, 2, 2, 3
_CURRENT, _VOLTAGE = 3, 7
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


@dataclass
class PowerTrace:
    """Times are seconds on the runner's clock. The battery's numbers are in its vendor's units."""

    names: dict[int, str] = field(default_factory=dict)
    joules: dict[int, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))
    currents: list[tuple[float, int]] = field(default_factory=list)
    voltages: dict[float, int] = field(default_factory=dict)


def read_trace(folder: Path, result: Json) -> PowerTrace:
    if not (data := (folder / TRACE).read_bytes()):
        said = (folder / COMPLAINT).read_text(errors="replace").strip().splitlines()
        raise Unusable(f"perfetto recorded nothing ({said[-1] if said else 'it gave no reason'})", REMEDY)
    trace = PowerTrace()
    try:
        for number, packet in _fields(data):
            if number == _PACKET:
                # The trace's clock, BOOTTIME, also counts the time for which the phone has slept.
                _add(trace, dict(_fields(packet)), result["at_start"]["suspended_ns"])
    except (IndexError, KeyError, TypeError, AttributeError) as error:
        raise Unusable("perfetto's trace is cut short or damaged", "Run the pass again.") from error
    return trace


def _add(trace: PowerTrace, packet: dict[int, Any], suspended_ns: int) -> None:
    seconds = (packet.get(_TIMESTAMP, 0) - suspended_ns) / 1e9
    battery = dict(_fields(packet.get(_BATTERY, b"")))
    if _CURRENT in battery:
        trace.currents.append((seconds, (battery[_CURRENT] + 2**63) % 2**64 - 2**63))
    if battery.get(_VOLTAGE):
        trace.voltages[seconds] = battery[_VOLTAGE]
    for number, message in _fields(packet.get(_POWER_RAILS, b"")):
        entry = dict(_fields(message)) if number in (_DESCRIPTOR, _ENERGY_DATA) else {}
        if number == _DESCRIPTOR:
            trace.names[entry.get(_INDEX, 0)] = entry[_RAIL_NAME].decode(errors="replace")
        elif _ENERGY in entry:
            own = entry[_TIMESTAMP_MS] / 1e3 - suspended_ns / 1e9 if _TIMESTAMP_MS in entry else seconds
            trace.joules[entry.get(_INDEX, 0)].append((own, entry[_ENERGY] / 1e6))


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """Each field's number, and its integer or its bytes."""
    at = 0
    while at < len(data):
        key, at = _varint(data, at)
        if key & 7 == _VARINT:
            value, at = _varint(data, at)
            yield key >> 3, value
            continue
        size, at = _varint(data, at) if key & 7 == _SIZED else (_FIXED_BYTES[key & 7], at)
        if at + size > len(data):
            raise IndexError("a field runs past the end")
        yield key >> 3, data[at : at + size]
        at += size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= (data[at + index] & 0x7F) << 7 * index
        if data[at + index] < 0x80:
            return value, at + index + 1
    raise IndexError("a number has no end")
