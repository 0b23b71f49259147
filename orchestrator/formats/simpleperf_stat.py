"""Reads what `simpleperf stat` prints: CSV or text, from before Android 13 QPR1 or after."""

import re
from dataclasses import dataclass

_COUNT = r"(?P<count>\d{1,20}\.\d+\(ms\)|\d[\d,]{0,26})"
_EVENT = r"(?P<event>[A-Za-z][\w./:-]*)"
# `--per-core` puts the CPU first. Whatever follows the event is a comment, of one field or two.
_CSV_ROW = re.compile(rf"(?P<cpu>\d+,)?(?P<count>\d{{1,20}}(?:\.\d+\(ms\))?),{_EVENT},(?P<rest>.*)")
_TEXT_ROW = re.compile(rf"\s*(?P<cpu>\d+\s+)?{_COUNT}\s+{_EVENT}\s+#(?P<rest>.*)")
_SHARE = re.compile(r"\((\d{1,3})%\)")
_MULTIPLEXING_WARNING = "number of hardware events are more than the number of"
_LEAST_WHOLE_SHARE = 99  # per cent, after simpleperf's rounding


@dataclass(frozen=True)
class StatCount:
    count: float  # clocks in nanoseconds
    multiplexed: bool  # counted for only part of the time; simpleperf does not scale for that


def parse_stat(output: str, log: str = "") -> dict[str, StatCount]:
    """Counts by simpleperf's name for each event. Newer versions admit multiplexing only in their `log`."""
    warned = _MULTIPLEXING_WARNING in output + log
    counts: dict[str, float] = {}
    short_of_time = set()
    for line in output.splitlines():
        row = _CSV_ROW.fullmatch(line) or _TEXT_ROW.fullmatch(line)
        if row is None or "(generated)" in row["rest"]:
            continue
        event = row["event"]
        counts[event] = counts.get(event, 0) + _number(row["count"])
        share = _SHARE.search(row["rest"])
        # In a row for one CPU, the share is that of the time spent there.
        if share and not row["cpu"] and int(share[1]) < _LEAST_WHOLE_SHARE:
            short_of_time.add(event)
    return {event: StatCount(count, warned or event in short_of_time) for event, count in counts.items()}


def _number(text: str) -> float:
    if text.endswith("(ms)"):
        return round(float(text.removesuffix("(ms)")) * 1e6)
    return int(text.replace(",", ""))
