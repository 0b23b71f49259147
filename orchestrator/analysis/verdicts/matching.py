"""Which result of one run is the counterpart of which in another."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from orchestrator.catalogue.result import Result


def partners(base: Sequence[Result], new: Sequence[Result], strictly: bool = False) -> dict[str, Result]:
    """By the new result's id. Unless `strictly`, a variant or a device may differ where no other is meant."""
    shared_device = bool({one["device"] for one in base} & {one["device"] for one in new})

    def loosely(result: Result) -> Hashable:
        return result["model"], result["method"], result["device"] if shared_device or strictly else None

    def exactly(result: Result) -> Hashable:
        return loosely(result), frozenset(result["variant"].items())

    return ({} if strictly else _unique(base, new, loosely)) | _unique(base, new, exactly)


def _unique(
    base: Sequence[Result], new: Sequence[Result], key: Callable[[Result], Hashable]
) -> dict[str, Result]:
    base_counts, new_counts = Counter(map(key, base)), Counter(map(key, new))
    by_key = {key(result): result for result in base}
    return {one["id"]: by_key[key(one)] for one in new if base_counts[key(one)] == new_counts[key(one)] == 1}
