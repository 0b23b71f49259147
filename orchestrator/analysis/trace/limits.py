"""How near each heavy operator comes to the device's best, and what it gains from the threads."""

from collections import defaultdict
from collections.abc import Iterable
from typing import cast

from device_agents.contract import Json
from orchestrator.analysis.trace.recording import place_id
from orchestrator.analysis.trace.table import leaves
from orchestrator.analysis.trace.tally import Row, Tally
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.trace import InnerOperator, Operator, Profile, Roofline, Unthreaded, Work
from orchestrator.readings.work import arithmetic
from orchestrator.statistics.summaries import median

_HEAVY = 0.005  # of the time
_MOST_LISTED = 60
_LEAST_GAIN = 1.2
_SET_UP = ("device", "device_info.name", "settings.cpus", "runner.executorch", "runner.flavour")


def roofline(profile: Profile, limits: Json) -> Roofline | None:
    """None where the device gave no limit."""
    rows = [row for row in _heavy(profile) if row.get("bytes") and "type" in row]
    best = {kind: rate / 1e9 for kind, rate in limits["flops_per_s"].items() if rate}
    if not (best and limits["bytes_per_s"]):
        return None
    line: Roofline = {"gflops_per_s": best, "gb_per_s": limits["bytes_per_s"] / 1e9, "operators": []}
    for row in rows:
        kind, (gflops, gigabytes) = arithmetic(cast(Work, row)), _rates(row)
        best[kind] = max(best.get(kind, 0), gflops)  # the model's operators show what the device can do, too
        line["operators"].append(
            {
                "name": row["name"],
                "module": row.get("module"),
                "share": row["share"],
                "arithmetic": kind,
                "gflops_per_s": gflops,
                "gb_per_s": gigabytes,
                "bound": "arithmetic",
                "share_of_limit": 0,
            }
        )
    _place_operators(line)
    return line


def share_limits(results: Iterable[Result]) -> None:
    """Gives the results of one device, runner and set of threads the best that any of them saw."""
    groups: dict[str, list[Roofline]] = defaultdict(list)
    for result in results:
        for line in (lookup(result, f"{step}profile.roofline") for step in ("", "prefill.")):
            if line and "threads" in line:  # an earlier release's figures stand
                groups[repr([line["threads"], *(lookup(result, path) for path in _SET_UP)])].append(line)
    for lines in groups.values():
        bandwidth = max(line["gb_per_s"] for line in lines)
        best = dict(sorted(one for line in lines for one in line["gflops_per_s"].items()))
        for line in lines:
            line["gflops_per_s"] = {kind: best[kind] for kind in line["gflops_per_s"]}
            line["gb_per_s"] = bandwidth
            _place_operators(line)


def _place_operators(line: Roofline) -> None:
    for point in line["operators"]:
        gflops = point["gflops_per_s"]
        shares = {
            "arithmetic": gflops and gflops / line["gflops_per_s"][point["arithmetic"]],
            "memory": point["gb_per_s"] / line["gb_per_s"],
        }
        point["bound"] = max(shares, key=shares.__getitem__)
        # Data in a cache comes faster than memory gives it.
        point["share_of_limit"] = min(shares[point["bound"]], 1)


def add_speedups(profile: Profile, threaded: Tally, alone: Tally) -> None:
    """By each one's fastest call, since there are few on one thread."""

    def speedup(slow: Row | None, fast: Row | None) -> float | None:
        return round(_fastest(slow) / _fastest(fast), 3) if slow and fast and _fastest(fast) else None

    calls = {place_id(place): (alone.rows.get(place), row) for place, row in threaded.rows.items()}
    for operator in profile["operators"]:
        slow, fast = calls.get(operator["id"], (None, None))
        operator["speedup"] = speedup(slow, fast)
        for child in operator["children"]:
            child["speedup"] = speedup(*(row and row.children.get(child["name"]) for row in (slow, fast)))


def _fastest(row: Row) -> float:
    """The least of the times that were corrected for a wait would be the worst correction."""
    clean = [ns for ns, held_up in zip(row.ns, row.held_up, strict=True) if not held_up]
    return min(clean) if clean else median(row.ns)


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
