"""What the system's logs say about a runner that died."""

import re
from dataclasses import dataclass

MOST_LINES = 60
SCRIPT = """
grep -s '^oom_kill ' /proc/vmstat
if command -v logcat >/dev/null; then logcat -d -b main -b system -b crash -t 1000; fi 2>/dev/null
dmesg 2>/dev/null | tail -n 300
true
"""
_MEMORY_KILL = re.compile(r"out of memory|oom[-_]kill|oom_reaper|lowmemorykiller|lmkd", re.IGNORECASE)
_TOMBSTONE = re.compile(r"\bF[ /]DEBUG\b")


@dataclass(frozen=True)
class Postmortem:
    lines: str | None
    names_memory: bool
    oom_kills: int | None  # the kernel's count, which any user may read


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
