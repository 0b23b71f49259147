"""Reads figures from a result and words them. Shared by every format."""

import math
from typing import Any

from device_agents.contract import Json

NOT_MEASURED = "-"


def lookup(entry: Json, path: str) -> Any:
    """The value at a dotted path, or None where any step of it is missing."""
    value: Any = entry
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def label(entry: Json) -> str:
    return str(entry.get("label") or entry["model"])


def significant(value: float, digits: int = 3) -> str:
    """Rounds to `digits` without an exponent, and never rounds the whole part."""
    if value == 0:
        return "0"
    rounded = float(f"{value:.{digits}g}")
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"


def _time_unit(ms: float) -> tuple[float, str]:
    if abs(ms) >= 1000:
        return 0.001, "s"
    return (1000, "µs") if abs(ms) < 1 else (1, "ms")


def duration(ms: float | None) -> str:
    if ms is None:
        return NOT_MEASURED
    scale, unit = _time_unit(ms)
    return f"{significant(ms * scale)} {unit}"


def duration_range(bounds: list[float] | None, like_ms: float | None) -> str:
    """An interval in the unit that `like_ms` is shown in."""
    if not bounds or None in bounds or like_ms is None:
        return NOT_MEASURED
    scale, unit = _time_unit(like_ms)
    low, high = (bound * scale for bound in bounds)
    digits = 4 if significant(low) == significant(high) else 3
    return f"{significant(low, digits)} to {significant(high, digits)} {unit}"


def size(count: float | None) -> str:
    if count is None:
        return NOT_MEASURED
    for scale, unit in ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB")):
        if abs(count) >= scale:
            return f"{significant(count / scale)} {unit}"
    return f"{count:.0f} B"


def quantity(count: float | None) -> str:
    if count is None:
        return NOT_MEASURED
    for scale, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(count) >= scale:
            return f"{significant(count / scale)} {unit}"
    return str(int(count)) if count == int(count) else significant(count)


def change(ratio: float | None) -> str:
    return NOT_MEASURED if ratio is None else f"{(ratio - 1) * 100:+.1f}%"


def change_range(bounds: list[float] | None) -> str:
    if not bounds or None in bounds:
        return NOT_MEASURED
    return f"{change(bounds[0])} to {change(bounds[1])}"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def in_unit(unit: str, value: float | None) -> str:
    return {"ms": duration, "bytes": size}.get(unit, quantity)(value)


def percent(share: float | None) -> str:
    return NOT_MEASURED if share is None else f"{share * 100:.1f}%"


def name_of(result: Json) -> str:
    return f"{label(result)} on {result['device']}"


def words(identifier: str) -> str:
    return identifier.replace("_", " ")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


def peak_rss(result: Json) -> float | None:
    """The memory pass's figure, or else the timing launches' own."""
    exact: float | None = lookup(result, "memory.peak_rss_bytes")
    return lookup(result, "timing_peak_rss_bytes.median") if exact is None else exact


def backend(result: Json) -> str:
    """As the suite names it, else as the program does: `xnnpack`, `coreml+xnnpack` or `portable`."""
    if named := result["variant"].get("backend"):
        return str(named)
    if result["backends"] is None:
        return "unknown"
    return "+".join(sorted(name.removesuffix("Backend").lower() for name in result["backends"])) or "portable"
