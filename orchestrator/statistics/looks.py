"""When a comparison looks at its pairs, and which share of its error each look may use.

Neither depends on the ratios, and the shares add up to one at most. So all the intervals hold together.
"""

from collections.abc import Callable
from itertools import count

FIRST_LOOK = 10  # pairs; each further look comes at twice as many
LEAST_LAST_SHARE = 0.7
_EARLY_SHARES = (0.04, 0.04, 0.06, 0.08)  # and then half of the one before


def sample(
    take: Callable[[int], float | None],
    is_decided: Callable[[float], bool],
    budget: float,
    fewest: int,
    first_look: int = FIRST_LOOK,
) -> float:
    """Takes pairs until a look decides or the time is spent, and returns the share of that last look.

    `take` measures the pair of an index, and returns its seconds, or None if it failed.
    """
    spent, left, looks = 0.0, 1.0, 0
    for taken in count(1):
        if (seconds := take(taken - 1)) is None:
            break
        spent += seconds
        if taken >= fewest and spent >= budget and taken % 2 == 0:  # each side has led equally often
            break
        if taken == first_look << looks:
            share = _early_share(looks)
            if is_decided(share):
                return share
            left, looks = left - share, looks + 1
    return left


def _early_share(look: int) -> float:
    listed = min(look, len(_EARLY_SHARES) - 1)
    return _EARLY_SHARES[listed] * 0.5 ** (look - listed)
