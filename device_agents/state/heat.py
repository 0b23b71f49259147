"""Whether a reading shows a device that is too hot to measure on."""

import re

from device_agents.contract import Json

STATUS_NAMES = ("none", "light", "moderate", "severe", "critical", "emergency", "shutdown")
APPLE_THERMAL_STATES = {"nominal": 0, "fair": 0, "serious": 3, "critical": 4}  # as Android's status
_HOT_BATTERY_C = 42.0
_HOT_PROCESSOR_C = 80.0  # where a Raspberry Pi's firmware, which declares no trip point, starts to throttle
_ARM_PROCESSOR = re.compile("cpu|soc", re.IGNORECASE)


def too_hot(state: Json, margin_c: float = 0.0) -> str | None:
    """The evidence, in words. With a margin, a device that is that close to a limit counts too."""
    if (status := state.get("thermal_status")) is not None:
        name = STATUS_NAMES[min(status, len(STATUS_NAMES) - 1)]
        return f"thermal status {status} ({name})" if status else None
    limits = state.get("throttles_at_c", {})
    for sensor, celsius in state.get("temperatures_c", {}).items():
        limit = limits.get(sensor, _HOT_PROCESSOR_C if _ARM_PROCESSOR.search(sensor) else None)
        if limit is not None and celsius >= limit - margin_c:
            return f"{sensor} at {celsius:.0f} °C"
    battery_c = state.get("battery", {}).get("temperature_c")
    if battery_c is not None and battery_c >= _HOT_BATTERY_C:
        return f"battery at {battery_c:.0f} °C"
    return None
