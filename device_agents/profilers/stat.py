"""`simpleperf stat`, which counts a whole process."""

import re
from collections.abc import Iterable

from device_agents.contract import Shell
from device_agents.profilers.trial import TRIAL_TIMEOUT_S

SIMPLEPERF = "simpleperf"
STAT_FILE = "stat.csv"
# Versions that cannot tell do print the share of time that each event was counted, so a wrong guess shows.
_USUAL_COUNTERS = 4


def stat_prefix(events: Iterable[str]) -> tuple[str, ...]:
    return (SIMPLEPERF, "stat", "--csv", "-o", STAT_FILE, "-e", ",".join(events))


def free_counters(shell: Shell) -> int:
    """How many hardware events every CPU can count at once."""
    said = shell.run(f"{SIMPLEPERF} stat --print-hw-counter", TRIAL_TIMEOUT_S).stdout
    counts = [int(count) for count in re.findall(r"There are (\d{1,4}) CPU PMU hardware counters", said)]
    return max(1, min(counts, default=_USUAL_COUNTERS))
