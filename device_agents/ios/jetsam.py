"""Reads the report that iOS writes when it kills processes for memory."""

import json
from pathlib import Path


def memory_kill(report: Path, pid: int) -> str | None:
    """What the report says about killing this process, if it did."""
    try:
        # One line of JSON about the report, then the report itself.
        body = json.loads(report.read_bytes().partition(b"\n")[2])
        for process in body["processes"]:
            if process.get("pid") == pid and "reason" in process:
                return f"JetsamEvent: {process.get('name')} (pid {pid}) was killed: {process['reason']}"
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        pass
    return None
