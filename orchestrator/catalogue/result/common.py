"""The parts of `result.json` that recur."""

from typing import Annotated, NotRequired, TypedDict

Interval = Annotated[
    list[float], "A 95% interval over launches: low, then high.", ("minItems", 2), ("maxItems", 2)
]
Counters = Annotated[
    dict[str, float | None], "Per inference, by event name, with the ratios derived from them."
]


class Alert(TypedDict):
    """A warning."""

    code: Annotated[str, "Stable: match on this, not on the message."]
    message: str
    remedy: str


class OverLaunches(TypedDict):
    """A figure that each launch gives once."""

    median: Annotated[float | None, "The median over launches."]
    ci95: NotRequired[Interval | None]
    per_launch: NotRequired[list[float]]


class Operand(TypedDict):
    dtype: str
    shape: list[int]
    dynamic: NotRequired[Annotated[bool, "The shape is an upper bound."]]
