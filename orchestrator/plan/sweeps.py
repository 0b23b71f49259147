"""Settings that were given several values, each of which gets a result."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from device_agents.errors import UsageError
from orchestrator.catalogue.settings import SWEPT
from orchestrator.plan.workload import Workload

MAX_COMBINATIONS = 10_000


def combinations(values: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """One value for each setting that sweeps; None where it was not given."""
    return (dict(zip(SWEPT, chosen, strict=True)) for chosen in itertools.product(*_choices(values)))


def of_ready_model(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without the setting that only an export could sweep."""
    return {name: value for name, value in values.items() if name != "context_length"}


def count(values: Mapping[str, Any], exported: bool, devices: int) -> int:
    """The combinations of one model, without making them."""
    values = values if exported else of_ready_model(values)
    exports = [values.get(axis, (None,)) for axis in ("backends", "precisions") if exported]
    return devices * math.prod(map(len, [*_choices(values), *exports]))


def check_count(total: int) -> None:
    if total > MAX_COMBINATIONS:
        raise UsageError(
            f"{total:,} combinations of models, settings and devices pass the limit of {MAX_COMBINATIONS:,}",
            "Give fewer values, or split the run.",
        )


def variant_of(
    chosen: Mapping[str, Any], values: Mapping[str, Any], named: Collection[str] = ()
) -> dict[str, str]:
    """The settings that tell this combination from the others, and those `named` in any case."""
    return {name: str(chosen[name]) for name in SWEPT if name in named or isinstance(values.get(name), tuple)}


def with_like_lengths(sweep: Sequence[Workload]) -> list[Workload]:
    """Leaves every case of one model the room of its fullest, so that default lengths shrink alike."""
    given = (one.settings for one in sweep)
    rooms = [(one.context_length or 0) - (one.depth or 0) - (one.prompt_tokens or 0) for one in given]
    least = min(rooms, default=0)
    return [replace(one, spare_tokens=own - least) for one, own in zip(sweep, rooms, strict=True)]


def _choices(values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    return [value if isinstance(value := values.get(name), tuple) else (value,) for name in SWEPT]
