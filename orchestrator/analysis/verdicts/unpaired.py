"""The verdicts of `orchestrate compare`, from two runs that were measured at different times."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from device_agents.contract import Json
from orchestrator.analysis.verdicts.answers import deny_wrong_winner
from orchestrator.analysis.verdicts.entry import Sides, figure, per_launch, warning
from orchestrator.analysis.verdicts.operators import name_operators
from orchestrator.statistics.rules import (
    CHANGED,
    UNITS,
    Estimate,
    allow_for,
    alpha_each,
    unpaired_estimate,
)

COUNT_DRIFT = 0.01  # bytes and instructions don't depend on heat or on neighbours
_DEVICE_FACTS = ("model", "soc", "arch", "os", "simulated")
_RUNNER_FACTS = ("executorch", "flavour", "tracer")
_SETTINGS = ("iterations", "warmup", "load_mode", "stable_clocks")
_CARRIED_WARNINGS = ("throttling", "other_load", "drift", "low_battery", "non_finite_outputs")

Match = tuple[Json | None, Json | None]


def compare_results(base: Sequence[Json], new: Sequence[Json], threshold: float, drift: float) -> list[Json]:
    """Takes the two runs' `results`. `drift` is how far times may move between runs by themselves."""
    matches = _match(base, new)
    alpha = alpha_each(sum(all(match) for match in matches))
    unpaired = warning(
        "unpaired",
        f"The runs are unpaired, so each time's interval allows for {drift * 100:g}% of drift between them",
        "`orchestrate ab` finds smaller changes. On a steady device, lower --drift.",
    )
    comparisons = []
    for match in matches:
        entries = _compare(Sides(*match, "unpaired", threshold, alpha), drift)
        entries[0]["warnings"].insert(0, unpaired)
        comparisons += entries
    return comparisons


def _match(base: Sequence[Json], new: Sequence[Json]) -> list[Match]:
    """Namesakes go together. A variant or a device may differ only where no other match is meant."""
    shared_device = bool({one["device"] for one in base} & {one["device"] for one in new})

    def loosely(result: Json) -> Hashable:
        return result["model"], result["method"], result["device"] if shared_device else None

    def exactly(result: Json) -> Hashable:
        return loosely(result), frozenset(result["variant"].items())

    partners = _unique_partners(base, new, loosely) | _unique_partners(base, new, exactly)
    matches: list[Match] = [(partners.get(result["id"]), result) for result in new]
    matched = {partner["id"] for partner in partners.values()}
    return matches + [(result, None) for result in base if result["id"] not in matched]


def _unique_partners(
    base: Sequence[Json], new: Sequence[Json], key: Callable[[Json], Hashable]
) -> dict[str, Json]:
    base_counts, new_counts = Counter(map(key, base)), Counter(map(key, new))
    by_key = {key(result): result for result in base}
    return {one["id"]: by_key[key(one)] for one in new if base_counts[key(one)] == new_counts[key(one)] == 1}


def _compare(sides: Sides, drift: float) -> list[Json]:
    base, new = sides.base, sides.new
    if base is None or new is None:
        return [sides.unjudged("latency")]
    measured = [m for m in UNITS if m == "latency" or (figure(base, m), figure(new, m)) != (None, None)]
    entries = [_judge(sides, base, new, metric, drift) for metric in measured]
    unlike = list(_differences(base, new))
    if not unlike and base["hashes"] == new["hashes"]:
        for entry in entries:
            if entry["verdict"] in CHANGED:
                reason = (
                    "the model, inputs, runner and settings are identical, so it is the device that changed"
                )
                entry.update(verdict="inconclusive", reason=reason)
    latency = entries[0]
    latency["operators"] = name_operators(latency, base, new)
    latency["warnings"] += [*unlike, *_carried_warnings(base, new)]
    deny_wrong_winner(entries, base, new)
    return entries


def _judge(sides: Sides, base: Json, new: Json, metric: str, drift: float) -> Json:
    before, after = per_launch(base, metric), per_launch(new, metric)
    if not before or not after or min(*before, *after) <= 0:
        return sides.unjudged(metric)
    # Threads that spin while they wait make a count of instructions follow the clock.
    threaded = metric == "instructions" and (base["threads"], new["threads"]) != (1, 1)
    allowance = drift if UNITS[metric] == "ms" or threaded else min(drift, COUNT_DRIFT)
    estimate = unpaired_estimate(before, after, sides.alpha, allowance)
    if metric == "instructions":  # a run counts them in one launch
        spread = max(allowance, COUNT_DRIFT)
        estimate = Estimate(estimate.ratio, allow_for((estimate.ratio, estimate.ratio), spread))
    entry = sides.judged(metric, estimate, (len(before), len(after)), "`orchestrate ab` can tell")
    return {**entry, "drift": allowance}


def _differences(base: Json, new: Json) -> Iterator[Json]:
    if unlike := _unlike(base["device_info"], new["device_info"], _DEVICE_FACTS):
        yield warning(
            "unlike_devices",
            f"The runs used unlike devices: {', '.join(unlike)}",
            "The ratio mixes that difference with any other. Measure both on one device.",
        )
    unlike = [
        *_unlike(base, new, ("threads", "cpus")),
        *_unlike(base["settings"], new["settings"], _SETTINGS),
        *_unlike(base["runner"], new["runner"], _RUNNER_FACTS),
    ]
    if _unlike(base["hashes"], new["hashes"], ("inputs",)):
        unlike.append("the inputs")
    if unlike:
        yield warning(
            "unlike_settings",
            f"The runs differ in {', '.join(unlike)}",
            "If that is not the change under test, measure both alike.",
        )


def _unlike(base: Json | None, new: Json | None, keys: Sequence[str]) -> list[str]:
    if not base or not new:
        return []
    shown = {key: [_shown(side.get(key)) for side in (base, new)] for key in keys}
    return [f"{key} ({before} and {after})" for key, (before, after) in shown.items() if before != after]


def _shown(value: object) -> str:
    return "unset" if value is None else str(value)


def _carried_warnings(base: Json, new: Json) -> Iterator[Json]:
    for name, result in (("base", base), ("new", new)):
        for found in result["warnings"]:
            if found["code"] in _CARRIED_WARNINGS:
                yield {**found, "message": f"In the {name} run: {found['message']}"}
