"""Judges how a launch ended, asking the system's logs where the runner could not say."""

import re
from dataclasses import dataclass, replace
from functools import partial
from shlex import quote

from device_agents.contract import Job, Outcome
from device_agents.errors import DeviceError
from device_agents.outcome import RESULT, judge
from device_agents.shell.launch import Ending
from device_agents.shell.link import Link
from device_agents.shell.probe import Probed
from device_agents.shell.transfer import free_space

FULL_BELOW = 256 << 10
MOST_LINES = 60
SCRIPT = """
grep -s '^oom_kill ' /proc/vmstat
if command -v logcat >/dev/null; then logcat -d -b main -b system -b crash -t 1000; fi 2>/dev/null
dmesg 2>/dev/null | tail -n 300
"""
_MEMORY_KILL = re.compile(r"out of memory|oom[-_]kill|oom_reaper|lowmemorykiller|lmkd", re.IGNORECASE)
_TOMBSTONE = re.compile(r"\bF[ /]DEBUG\b")


@dataclass(frozen=True)
class Postmortem:
    lines: str | None
    names_memory: bool
    oom_kills: int | None  # the kernel's count, which any user may read


class Examiner:
    def __init__(self, link: Link, probed: Probed, name: str) -> None:
        self._link = link
        self._probed = probed
        self._name = name
        self._oom_kills = probed.oom_kills

    def examine(self, job: Job, ending: Ending) -> Outcome:
        verdict = partial(
            judge, job, ending.exit_status, self._probed.info.platform, timed_out=ending.timed_out
        )
        outcome = verdict()
        if RESULT in ending.too_large or (outcome.status == "ok" and ending.too_large):
            error = f"The launch wrote more than may be pulled: {', '.join(ending.too_large[:3])}"
            return replace(
                outcome, status="error", error=error, remedy="Raise `pull_limit` in the inventory."
            )
        if outcome.status == "ok":
            return outcome
        self._check_storage()
        if outcome.status not in ("crashed", "timeout"):
            return outcome
        found = read(self._ask(SCRIPT), ending.pid)
        counted = False
        if found.oom_kills is not None:
            counted, self._oom_kills = self._oom_kills not in (None, found.oom_kills), found.oom_kills
        killed = ending.exit_status is None or outcome.signal == "SIGKILL"
        return verdict(out_of_memory=killed and (found.names_memory or counted), system_log=found.lines)

    def _check_storage(self) -> None:
        """A full disk is no fact about the model, so it is no outcome: a resumed run tries again."""
        free = free_space(self._ask(f"df -Pk {quote(self._probed.layout.root)}"))
        if free is not None and free < FULL_BELOW:
            raise DeviceError(
                f"The disk of {self._name} is full",
                "Free some space there, then finish the run with --resume.",
            )

    def _ask(self, script: str) -> str:
        """The launch is on the host already, and is worth more than its explanation."""
        try:
            return self._link.run(script, self._link.timeout_s).stdout
        except DeviceError:
            return ""


def read(output: str, pid: int | None) -> Postmortem:
    """Keeps the lines that name the process, and the crash report that follows one of them."""
    names_process = re.compile(rf"(?<![\w.]){pid}(?![\w.]|kB)")
    kept: list[str] = []
    in_report = False
    for line in output.splitlines():
        named = pid is not None and not line.startswith("oom_kill ") and bool(names_process.search(line))
        in_report = bool(_TOMBSTONE.search(line)) and (named or in_report)
        if named or in_report:
            kept.append("".join(filter(str.isprintable, line))[:500])
    count = re.match(r"oom_kill (\d+)", output)
    return Postmortem(
        lines="\n".join(kept[:MOST_LINES]) or None,
        names_memory=any(_MEMORY_KILL.search(line) for line in kept),
        oom_kills=int(count[1]) if count else None,
    )
