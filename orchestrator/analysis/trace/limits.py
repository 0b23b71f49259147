"""How near each heavy operator comes to the device's best, and what it gains from the threads."""

from typing import cast

from device_agents.contract import Json
from orchestrator.analysis.trace.recording import place_id
from orchestrator.analysis.trace.table import leaves
from orchestrator.analysis.trace.tally import Row, Tally
from orchestrator.catalogue.result.profile import InnerOperator, Operator, Profile, Roofline, Unthreaded, Work
from orchestrator.readings.work import arithmetic

_HEAVY = 0.005  # of the time
_MOST_LISTED = 60
_LEAST_GAIN = 1.2


def roofline(profile: Profile, limits: Json) -> Roofline | None:
    """None where the device gave no limit."""
    rows = [row for row in _heavy(profile) if row.get("bytes") and "type" in row]
    rates = [(row, arithmetic(cast(Work, row)), *_rates(row)) for row in rows]
    best = {kind: rate / 1e9 for kind, rate in limits["flops_per_s"].items() if rate}
    if not (best and limits["bytes_per_s"]):
        return None
    # The model's own operators show what the device can do, too.
    for _, kind, gflops, _ in rates:
        best[kind] = max(best.get(kind, 0), gflops)
    bandwidth = limits["bytes_per_s"] / 1e9
    line: Roofline = {"gflops_per_s": best, "gb_per_s": bandwidth, "operators": []}
    for row, kind, gflops, gigabytes in rates:
        shares = {"arithmetic": gflops and gflops / best[kind], "memory": gigabytes / bandwidth}
        bound = max(shares, key=shares.__getitem__)
        line["operators"].append(
            {
                "name": row["name"],
                "module": row.get("module"),
                "share": row["share"],
                "arithmetic": kind,
                "gflops_per_s": gflops,
                "gb_per_s": gigabytes,
                "bound": bound,
                "share_of_limit": min(shares[bound], 1),  # data in a cache comes faster than memory gives it
            }
        )
    return line


def add_speedups(profile: Profile, threaded: Tally, alone: Tally) -> None:
    """By each one's fastest call, since there are few on one thread."""

    def speedup(slow: Row | None, fast: Row | None) -> float | None:
        return round(min(slow.ns) / min(fast.ns), 3) if slow and fast and min(fast.ns) else None

    calls = {place_id(place): (alone.rows.get(place), row) for place, row in threaded.rows.items()}
    for operator in profile["operators"]:
        slow, fast = calls.get(operator["id"], (None, None))
        operator["speedup"] = speedup(slow, fast)
        for child in operator["children"]:
            child["speedup"] = speedup(*(row and row.children.get(child["name"]) for row in (slow, fast)))


def unthreaded(profile: Profile) -> list[Unthreaded]:
    return [
        {"name": row["name"], "module": row.get("module"), "share": row["share"], "speedup": speedup}
        for row in _heavy(profile)
        if (speedup := row.get("speedup")) and speedup < _LEAST_GAIN
    ]


def _heavy(profile: Profile) -> list[Operator | InnerOperator]:
    rows = (row for row in leaves(profile) if (row["share"] or 0) >= _HEAVY)
    return sorted(rows, key=lambda row: -row["self_ms"])[:_MOST_LISTED]


def _rates(row: Operator | InnerOperator) -> tuple[float, float]:
    """GFLOP/s and GB/s."""
    nanoseconds = row["self_ms"] * 1e6 / row["calls"]
    return (row.get("flops") or 0) / nanoseconds, (row.get("bytes") or 0) / nanoseconds
