"""Instructions per cycle, miss rates and stall shares."""

from collections.abc import Iterator, Mapping
from functools import cache

from orchestrator.catalogue.events import parse_event

_RATIOS = {
    "instructions": ("ipc", "cycles"),
    "cache-misses": ("cache_miss_rate", "cache-references"),
    "branch-misses": ("branch_miss_rate", "branch-instructions"),
    "stalled-cycles-frontend": ("frontend_stall_rate", "cycles"),
    "stalled-cycles-backend": ("backend_stall_rate", "cycles"),
    "raw-inst-retired": ("ipc", "raw-cpu-cycles"),
    "raw-br-mis-pred-retired": ("branch_miss_rate", "raw-br-retired"),
}


def derive(counts: Mapping[str, float | None]) -> dict[str, float | None]:
    """The ratios whose two events are both among the keys. One without a value or a divisor is None."""
    ratios: dict[str, float | None] = {}
    for name, (dividend, divisor) in ratio_events(tuple(counts)).items():
        above, below = counts[dividend], counts[divisor]
        ratios[name] = above / below if above is not None and below else None
    return ratios


@cache
def ratio_events(names: tuple[str, ...]) -> dict[str, tuple[str, str]]:
    """Each ratio's dividend and divisor, as `names` spells them. Both must count the same modes."""
    spelled = {(event.base, event.modes): name for name in names for event in [parse_event(name)]}
    found: dict[str, tuple[str, str]] = {}
    for (base, modes), dividend in spelled.items():
        for ratio, divisor in _ratios_of(base):
            if (divisor, modes) in spelled:
                found.setdefault(
                    ratio if modes == "u" else f"{ratio}:{modes}", (dividend, spelled[divisor, modes])
                )
    return found


def _ratios_of(base: str) -> Iterator[tuple[str, str]]:
    if base in _RATIOS:
        yield _RATIOS[base]
    elif base.endswith("-misses"):
        access = base.removesuffix("-misses")
        yield _rate_name(access), access + ("es" if access.endswith("prefetch") else "s")
    elif base.startswith("raw-"):
        for miss in ("-refill", "-miss"):
            if miss in base:
                access = base.replace(miss, "")
                yield _rate_name(access.removeprefix("raw-")), access


def _rate_name(access: str) -> str:
    return f"{access.lower().replace('-', '_')}_miss_rate"
