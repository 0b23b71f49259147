"""Quantities as people write them: `12 ms`, `200 MB`, `2%`. Bad ones raise `UsageError`."""

import math
import re
from collections.abc import Mapping

from device_agents.errors import UsageError

_NUMBER = r"[+-]?(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_QUANTITY = re.compile(rf"({_NUMBER})\s*([^\s0-9]*)")

_NANOSECONDS = {
    **dict.fromkeys(("ns", "nsec", "nanosecond", "nanoseconds"), 1),
    **dict.fromkeys(("us", "\N{GREEK SMALL LETTER MU}s", "usec", "microsecond", "microseconds"), 10**3),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 10**6),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 10**9),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60 * 10**9),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600 * 10**9),
}
_BYTES = {
    **dict.fromkeys(("b", "byte", "bytes"), 1),
    "kb": 10**3,
    "mb": 10**6,
    "gb": 10**9,
    "tb": 10**12,
    "kib": 2**10,
    "mib": 2**20,
    "gib": 2**30,
    "tib": 2**40,
}


def parse_number(text: str) -> float:
    """A finite decimal number. A leading zero does not make it octal."""
    return _scaled(text, {"": 1}, "a number", "Write it like 3, 0.5 or 1e-4.", signed=True)


def parse_integer(text: str) -> int:
    if re.fullmatch(r"[+-]?[0-9]{1,30}", text.strip()):
        return int(text)
    number = _scaled(text, {"": 1}, "a whole number", "Write it like 4.", signed=True)
    if not number.is_integer() or re.search(r"\.[0-9]{3}\s*$", text):  # 1.000 may mean a thousand
        raise UsageError(f"{text!r} is not a whole number", "Write it like 4 or 1000.")
    return int(number)


def parse_duration(text: str, default_unit: str | None = "s") -> float:
    """Seconds. With `default_unit=None`, a bare number is refused."""
    return _nanoseconds(text, default_unit) / 1e9


def parse_milliseconds(text: str) -> float:
    """A duration that must name its unit, in milliseconds."""
    return _nanoseconds(text, None) / 1e6


def parse_size(text: str) -> int:
    """Bytes. 1 MB is 1,000,000 of them and 1 MiB is 1,048,576."""
    remedy = "Write it with a unit (B, kB, MB, GB, KiB, MiB or GiB), like 200 MB."
    return round(_scaled(text, _BYTES, "a size", remedy))


def parse_percentage(text: str) -> float:
    """A fraction: 0.02 for `2%` or `2`."""
    remedy = "Write it with its sign, like 2%."
    percent = _scaled(text, {"%": 1, "percent": 1, "": 1}, "a percentage", remedy)
    if 0 < percent < 1 and text.strip()[-1].isdigit():
        raise UsageError(f"{text!r} could mean {percent:g}% or {percent * 100:g}%", remedy)
    return percent / 100


def parse_count(text: str) -> float:
    units = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
    return _scaled(text, units, "a count", "Write it like 250000 or 1.5 M.")


def parse_token_rate(text: str) -> float:
    units = dict.fromkeys(("tok/s", "tokens/s", "token/s", "t/s", "tps", "/s"), 1)
    return _scaled(text, units, "a rate of tokens", "Write it with its unit, like 20 tok/s.")


def parse_rate(text: str) -> float:
    units = dict.fromkeys(("", "/s", "fps", "hz", "tok/s", "tokens/s"), 1)
    return _scaled(text, units, "a rate", "Write it like 30/s.")


def parse_share(text: str) -> float:
    """A fraction, written as one or as a percentage."""
    remedy = "Write it like 80% or 0.8."
    share = _scaled(text, {"%": 1, "": 100}, "a share", remedy) / 100
    if share > 1:
        raise UsageError(f"{text!r} is more than the whole", remedy)
    return share


def parse_joules(text: str) -> float:
    units = {"j": 10**6, "mj": 10**3, "uj": 1, "\N{GREEK SMALL LETTER MU}j": 1}
    return _scaled(text, units, "an energy", "Write it with a unit (uJ, mJ or J), like 20 mJ.") / 1e6


def parse_watts(text: str) -> float:
    return _scaled(text, {"w": 10**3, "mw": 1}, "a power", "Write it with a unit (mW or W), like 3 W.") / 1e3


def parse_decibels(text: str) -> float:
    return _scaled(text, {"db": 1, "": 1}, "a ratio in decibels", "Write it like 30 dB.", signed=True)


def _nanoseconds(text: str, default_unit: str | None) -> float:
    units = _NANOSECONDS if default_unit is None else {**_NANOSECONDS, "": _NANOSECONDS[default_unit]}
    return _scaled(text, units, "a duration", "Write it with a unit (us, ms, s, min or h), like 12 ms.")


def _scaled(text: str, units: Mapping[str, int], kind: str, remedy: str, signed: bool = False) -> float:
    match = _QUANTITY.fullmatch(text.strip().casefold())
    if re.search(r"[0-9],[0-9]", text):
        remedy = "A comma is ambiguous: use a point for decimals, and nothing between thousands."
    if match is None or match[2] not in units:
        raise UsageError(f"{text!r} is not {kind}", remedy)
    value = float(match[1]) * units[match[2]]
    if not math.isfinite(value):
        raise UsageError(f"{text!r} is too large", remedy)
    if value < 0 and not signed:
        raise UsageError(f"{text!r} is negative", remedy)
    return value
