"""What `result.json` says of its results together."""

from typing import Annotated, Literal, NotRequired, TypedDict

from orchestrator.catalogue.result.common import Interval


class Relative(TypedDict):
    """Its time over that of the fastest result that took turns with it, at the same work."""

    to: Annotated[str, "That result's id."]
    metric: NotRequired[Annotated[str, "Latency, or a language model's decode rate."]]
    ratio: float
    ci95: Interval | None


class Best(TypedDict):
    """Results are named by their ids."""

    device: str
    metric: str
    work: NotRequired[
        Annotated[str | None, "What these results did, where others on the device did other work."]
    ]
    winner: Annotated[str | None, "Null if no result qualifies."]
    ties: Annotated[list[str], "Those not shown to be worse than the winner."]
    unbeaten: Annotated[list[str], "Those that no other beats on both time and peak RSS."]
    excluded: Annotated[dict[str, str], "Why each of the rest could not win."]


class Bisect(TypedDict):
    """Builds are named as their results' `model`."""

    state: Literal["found", "none", "undecided", "unfinished"]
    first_bad: Annotated[str | None, "Null where nothing became slower, or the search could not tell."]
    last_good: str | None
    confirmed: Annotated[bool, "A fresh comparison showed first_bad to be slower than last_good."]
    candidates: Annotated[list[str], "The builds that may be the first slower one, skipped ones included."]
    skipped: Annotated[dict[str, str], "The builds that failed, and why."]
    metric: str
    builds: int
    reason: str | None
    oldest: NotRequired[str]
    newest: NotRequired[str]
    same_file: NotRequired[Annotated[bool, "Both ends are one file, so nothing was measured."]]


class BaseSuite(TypedDict):
    """In `ab SUITE --base`: the cases that were not simply paired with a namesake."""

    unchanged: Annotated[list[str], "The same on both sides, so only their budgets were checked."]
    added: list[str]
    removed: list[str]
    renamed: Annotated[list[str], "These were paired in spite of their names."]
