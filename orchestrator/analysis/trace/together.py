"""What operators take when their threads run together, from calls in which some had to wait for a core.

A thread that has a core does the work of those that wait. So such a call tells how much work there is.
Calls in which none waited tell how much of that the clock sees. They are rare, so like operators pool them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from orchestrator.statistics.summaries import median

_UNLIKE = 1.5  # the ratio of work that parts two operators of one type
_FEWEST_CLEAN = 3


class Calls(NamedTuple):
    """One operator's, with an entry for each inference."""

    type: str
    caller_ns: list[int]
    helpers_ns: list[int]
    held_up: list[bool]

    def held_up_work(self) -> list[tuple[int, int]]:
        """Each such call's work, and the helpers' part of it."""
        columns = zip(self.caller_ns, self.helpers_ns, self.held_up, strict=True)
        return [(own + helped, helped) for own, helped, held_up in columns if held_up and own + helped > 0]


def estimate_in_place(operators: Iterable[Calls], cores: int) -> None:
    """Replaces `caller_ns` of the calls that were held up."""
    for group in _like(operators):
        seen = _seen_share(group, cores)
        for usual, calls in group:
            for index, held_up in enumerate(calls.held_up):
                if held_up:  # a wait may have hidden all of a short call's work
                    work = calls.caller_ns[index] + calls.helpers_ns[index] or usual
                    calls.caller_ns[index] = round(work * seen)


def _like(operators: Iterable[Calls]) -> Iterator[list[tuple[float, Calls]]]:
    """Groups of operators that were held up, each with its usual work."""
    by_type: dict[str, list[tuple[float, Calls]]] = defaultdict(list)
    for calls in operators:
        if works := calls.held_up_work():
            by_type[calls.type].append((median(work for work, _ in works), calls))
    for members in by_type.values():
        group: list[tuple[float, Calls]] = []
        for member in sorted(members, key=lambda member: member[0]):
            if group and member[0] > _UNLIKE * group[-1][0]:
                yield group
                group = []
            group.append(member)
        yield group


def _seen_share(group: Sequence[tuple[float, Calls]], cores: int) -> float:
    clean = [
        own / work
        for work, calls in group
        for own, held_up in zip(calls.caller_ns, calls.held_up, strict=True)
        if own and not held_up
    ]
    if len(clean) >= _FEWEST_CLEAN:
        return median(clean)
    # The helpers could always have done as much as they did at best, up to an even share.
    most = max(helped / work for _, calls in group for work, helped in calls.held_up_work())
    return max(1 - most, 1 / cores)
