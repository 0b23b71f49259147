"""Settings that were given several values, each of which gets a result."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from orchestrator.catalogue.settings import SWEPT


def combinations(values: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """One value for each setting that sweeps; None where it was not given."""
    choices = [value if isinstance(value := values.get(name), tuple) else (value,) for name in SWEPT]
    return (dict(zip(SWEPT, chosen, strict=True)) for chosen in itertools.product(*choices))


def variant_of(
    chosen: Mapping[str, Any], values: Mapping[str, Any], named: Collection[str] = ()
) -> dict[str, str]:
    """The settings that tell this combination from the others, and those `named` in any case."""
    return {name: str(chosen[name]) for name in SWEPT if name in named or isinstance(values.get(name), tuple)}
