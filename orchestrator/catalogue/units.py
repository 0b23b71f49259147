"""The units of metrics: how people write an amount, and how one is shown."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from orchestrator.catalogue import quantities

NOT_MEASURED = "-"


@dataclass(frozen=True)
class Unit:
    name: str  # as results and exports spell it
    scales: tuple[tuple[float, str], ...]  # the symbols that people read, from the largest down
    parse: Callable[[str], float]
    pattern: str  # what `parse` takes, for a JSON Schema
    whole: bool = False  # a small amount needs no decimals
    reciprocal: tuple[float, str] | None = None  # a rate as a time, for tools that know one direction
    digits: int = 3

    def show(self, amount: float | None, digits: int = 0) -> str:
        if amount is None:
            return NOT_MEASURED
        digits = max(digits, self.digits)
        scale, symbol = self._scale(amount)
        plain = self.whole and scale == 1 and amount == int(amount)
        return f"{int(amount) if plain else significant(amount / scale, digits)} {symbol}".strip()

    def show_pair(self, before: float | None, after: float | None) -> tuple[str, str]:
        """With enough digits that the two, as shown, give their ratio to a thousandth."""
        digits = 3
        while (
            before
            and after
            and abs(self._rounding(after, digits) / self._rounding(before, digits) - 1) > 1e-3
        ):
            digits += 1
        return self.show(before, digits), self.show(after, digits)

    def _rounding(self, amount: float, digits: int) -> float:
        scaled = amount / self._scale(amount)[0]
        return float(significant(scaled, digits)) / scaled

    def show_range(self, bounds: Sequence[float] | None, like: float | None) -> str:
        """An interval, in the symbol that `like` is shown in."""
        if not bounds or like is None:
            return NOT_MEASURED
        scale, symbol = self._scale(like)
        low, high = (bound / scale for bound in bounds)
        digits = self.digits + (significant(low, self.digits) == significant(high, self.digits))
        return f"{significant(low, digits)} to {significant(high, digits)} {symbol}".strip()

    def _scale(self, amount: float) -> tuple[float, str]:
        return next((scale for scale in self.scales if abs(amount) >= scale[0]), self.scales[-1])


def significant(value: float, digits: int = 3) -> str:
    """Rounds to `digits` without an exponent, and never rounds the whole part."""
    if value == 0:
        return "0"
    rounded = float(f"{value:.{digits}g}")
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"


_NUMBER = r"^[0-9.][0-9.eE+_-]* ?"

MILLISECONDS = Unit(
    "ms", ((1000, "s"), (1, "ms"), (0.001, "µs")), quantities.parse_milliseconds, _NUMBER + r"[^0-9. ]+$"
)
BYTES = Unit(
    "bytes",
    ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")),
    quantities.parse_size,
    _NUMBER + r"([kKmMgGtT][iI]?)?[bB]$",
    whole=True,
)
COUNT = Unit(
    "count",
    ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")),
    quantities.parse_count,
    _NUMBER + r"[kKmMgG]?$",
    whole=True,
)
TOKENS_PER_SECOND = Unit(
    "tokens/s",
    ((1, "tok/s"),),
    quantities.parse_token_rate,
    _NUMBER + r"([a-zA-Z]*/s|tps)$",
    reciprocal=(1000, "ms/token"),
)
PER_SECOND = Unit(
    "1/s", ((1, "/s"),), quantities.parse_rate, _NUMBER + r"([a-z]*/s|fps|[hH]z)?$", reciprocal=(1000, "ms")
)
SECONDS = Unit("s", ((1, "s"),), quantities.parse_duration, _NUMBER + r"[^0-9. ]*$")
SHARE = Unit("share", ((0.01, "%"),), quantities.parse_share, _NUMBER + r"%?$")
JOULES = Unit("J", ((1, "J"), (1e-3, "mJ"), (1e-6, "µJ")), quantities.parse_joules, _NUMBER + r"[muµμ]?[jJ]$")
WATTS = Unit("W", ((1, "W"), (1e-3, "mW")), quantities.parse_watts, _NUMBER + r"m?[wW]$")
FACTOR = Unit("factor", ((1, ""),), quantities.parse_number, _NUMBER + "$")
DECIBELS = Unit("dB", ((1, "dB"),), quantities.parse_decibels, r"^[+-]?" + _NUMBER[1:] + r"(d[bB])?$")
NATS = Unit("nats", ((1, ""),), quantities.parse_number, _NUMBER + "$")
FINE_FACTOR = Unit("ratio", ((1, ""),), quantities.parse_number, _NUMBER + "$", digits=4)

UNITS = {
    unit.name: unit
    for unit in (
        MILLISECONDS,
        BYTES,
        COUNT,
        TOKENS_PER_SECOND,
        PER_SECOND,
        SECONDS,
        SHARE,
        JOULES,
        WATTS,
        FACTOR,
        DECIBELS,
        NATS,
        FINE_FACTOR,
    )
}
