"""When a long run slowed, and what explains it."""

from collections.abc import Sequence

from device_agents.state.heat import too_hot
from orchestrator.analysis.sustained.windows import Stretch
from orchestrator.catalogue.result.sustained import Cause
from orchestrator.statistics.summaries import median

_SMALLEST_FALL = 0.1
_LOWER_CLOCK = 0.97
_WARMER_C = 5.0
_MORE_CORES = 0.2


def first_slow_window(rates: Sequence[float]) -> int | None:
    """The one that best parts fast windows from slow ones, whatever dips or recoveries there were."""
    best = max(rates)
    fall = 1 - rates[-1] / best
    if fall < _SMALLEST_FALL:
        return None
    slow = best * (1 - max(_SMALLEST_FALL, fall / 3))
    balance, found = 0, []
    for index in range(len(rates) - 1, rates.index(best), -1):
        balance += 1 if rates[index] <= slow else -1
        found.append((balance, index))
    return max(found)[1]


def cause_of(best: Stretch, last: Stretch) -> tuple[Cause, str]:
    """By what differs between the best window and the last."""
    before, after = best.window, last.window
    fall = 1 - after["throughput"] / before["throughput"]
    load = _rise(before["other_load_cores"], after["other_load_cores"])
    # Threads wait for one another, so a little work on one core can cost all of them.
    is_crowded = load >= min(_MORE_CORES, fall / 3)
    crowded = f"other work took {load:.2g} more cores" if is_crowded else None
    lost_cores = last.own_cores <= best.own_cores * (1 - fall / 2)
    if crowded and lost_cores:
        return "other_load", crowded
    hot, cap = next(filter(None, map(too_hot, last.readings)), None), _cap(best, last)
    if cap and not hot and _rise(before["temperature_c"], after["temperature_c"]) >= _WARMER_C:
        hot = f"from {before['temperature_c']:.0f} to {after['temperature_c']:.0f} °C"
    if hot:
        return "heat", f"{hot}, and {cap}" if cap else hot
    if cap:
        return "clock_cap", cap
    if crowded:
        return "other_load", crowded
    # The same work costs more once the scheduler puts it on the runner's cores.
    if lost_cores and (others := after["other_load_cores"] or 0) >= (best.own_cores - last.own_cores) / 2:
        had = f"the runner had {last.own_cores:.2f} cores, down from {best.own_cores:.2f}"
        return "other_load", f"{had}, while other work took {others:.2g}"
    watched = {"temperatures": after["temperature_c"], "clocks": after["clock_mhz"]}
    unseen = " or ".join(name for name, value in watched.items() if value is None)
    return (
        "unknown",
        f"the device reports no {unseen}" if unseen else "heat, clocks and other load held steady",
    )


def _rise(before: float | None, after: float | None) -> float:
    return 0.0 if before is None or after is None else after - before


def _cap(best: Stretch, last: Stretch) -> str | None:
    earlier, later = _limits(best), _limits(last)
    for policy, khz in later.items():
        if khz < earlier.get(policy, 0) * _LOWER_CLOCK:
            return (
                f"the clock limit of {policy} fell from {earlier[policy] / 1000:.0f} to {khz / 1000:.0f} MHz"
            )
    if any(reading.get("firmware_throttled") for reading in last.readings):
        return "the firmware reports low voltage or capped clocks"
    before, after = best.window["clock_mhz"], last.window["clock_mhz"]
    if before and after and after < before * (1 - _SMALLEST_FALL / 2):
        return f"the clock fell from {before:.0f} to {after:.0f} MHz"
    return None


def _limits(stretch: Stretch) -> dict[str, float]:
    limits = [reading["cpu_limit_khz"] for reading in stretch.readings if "cpu_limit_khz" in reading]
    return {
        policy: median(one.get(policy, khz) for one in limits) for policy, khz in (limits or [{}])[0].items()
    }
