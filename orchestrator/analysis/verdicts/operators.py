"""Which operators account for a change in latency."""

from collections import defaultdict

from device_agents.contract import Json
from orchestrator.statistics.rules import CHANGED

_MOST_NAMED = 8
_SMALLEST_PART = 0.05  # of the whole change


def name_operators(latency: Json, base: Json, new: Json) -> list[Json]:
    """The two traces ran at different times, so each gives only shares, and the verdict gives the scale."""
    if latency["verdict"] not in CHANGED or not (base.get("profile") and new.get("profile")):
        return []
    base_ms = latency["base"]["value"]
    new_ms = base_ms * latency["ratio"]
    rows: dict[str, Json] = defaultdict(
        lambda: {"base_ms": 0.0, "new_ms": 0.0, "base_calls": 0, "new_calls": 0}
    )
    for side, result, total_ms in (("base", base, base_ms), ("new", new, new_ms)):
        for operator in result["profile"]["by_type"]:
            row = rows[operator["name"]]
            row[f"{side}_ms"] += (operator["share"] or 0.0) * total_ms
            row[f"{side}_calls"] += operator["calls"] or 0
    changes = [
        {"name": name, **row, "change_ms": row["new_ms"] - row["base_ms"]} for name, row in rows.items()
    ]
    changes.sort(key=lambda row: -abs(row["change_ms"]))
    smallest = _SMALLEST_PART * abs(new_ms - base_ms)
    return [row for row in changes[:_MOST_NAMED] if abs(row["change_ms"]) >= smallest]
