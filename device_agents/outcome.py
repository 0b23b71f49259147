"""Judges a launch from its pulled folder and the way its process ended."""

import json
import signal
from pathlib import Path

from device_agents.contract import Job, Json, Outcome, Platform
from device_agents.ownership import remove

RESULT, PHASE, LOG = "result.json", "phase", "runner.log"
DEADLINE_STATUS = 124  # the runner's exit status when its own deadline passes

_SHARED_SIGNALS = {1: "HUP", 2: "INT", 3: "QUIT", 4: "ILL", 5: "TRAP", 6: "ABRT", 8: "FPE", 9: "KILL"}
_SHARED_SIGNALS |= {11: "SEGV", 13: "PIPE", 14: "ALRM", 15: "TERM", 24: "XCPU", 25: "XFSZ"}
_LINUX_SIGNALS = {**_SHARED_SIGNALS, 7: "BUS", 10: "USR1", 12: "USR2", 31: "SYS"}
_APPLE_SIGNALS = {**_SHARED_SIGNALS, 10: "BUS", 12: "SYS", 30: "USR1", 31: "USR2"}
_MEMORY_REMEDY = "Use a smaller or quantized model, or free memory on the device."
_SIGNAL_REMEDIES = {
    "SIGKILL": "The usual cause is a lack of memory, though the system's log does not say so.",
    "SIGILL": "The runner may use instructions that this processor lacks.",
}


def judge(
    job: Job,
    exit_status: int | None,
    platform: Platform,
    *,
    timed_out: bool = False,
    out_of_memory: bool = False,
    system_log: str | None = None,
) -> Outcome:
    """`exit_status` is as a shell gives it (128 + N after signal N), or None if it was never seen."""
    result = _own_result(job)
    phase = _last_line(job.out_dir / PHASE)
    killer = signal_name(exit_status, platform)
    during = f" during {phase}" if phase else ""
    facts: Json = {"exit_status": exit_status, "signal": killer, "phase": phase, "system_log": system_log}

    if result is not None and result.get("out_of_memory") is True:
        return Outcome("out_of_memory", f"The runner ran out of memory{during}", _MEMORY_REMEDY, **facts)
    if timed_out or exit_status == DEADLINE_STATUS or killer == "SIGALRM":
        error = f"The runner timed out after {job.timeout_s:g} s{during}"
        return Outcome("timeout", error, "Raise --timeout, or lower --iterations.", **facts)
    if out_of_memory:
        error = f"The runner was killed for lack of memory ({killer or 'SIGKILL'}){during}"
        return Outcome("out_of_memory", error, _MEMORY_REMEDY, **facts)
    if killer:
        error = f"The runner was killed by {killer}{during}"
        return Outcome("crashed", error, _SIGNAL_REMEDIES.get(killer, f"See the launch's {LOG}."), **facts)
    if result is not None and result.get("status") == "error":
        remedy = result.get("remedy")
        return Outcome("error", str(result.get("error")), str(remedy) if remedy else None, **facts)
    if result is not None and result.get("status") == "ok" and exit_status == 0:
        return Outcome("ok", **facts)

    ending = "left no exit status" if exit_status is None else f"exited with status {exit_status}"
    missing = " and wrote no result" if result is None else ""
    said = _last_line(job.out_dir / LOG)
    error = f"The runner {ending}{during}{missing}" + (f": {said}" if said else "")
    if exit_status in (126, 127):
        remedy = "Check that the runner was built for this device, and that `workdir` allows programs to run."
        return Outcome("error", error, remedy, **facts)
    return Outcome("crashed", error, f"See the launch's {LOG}.", **facts)


def signal_name(exit_status: int | None, platform: Platform) -> str | None:
    if exit_status is None or not 128 < exit_status < 128 + signal.NSIG:
        return None
    names = _APPLE_SIGNALS if platform in ("macos", "ios") else _LINUX_SIGNALS
    number = exit_status - 128
    return f"SIG{names[number]}" if number in names else f"signal {number}"


def _own_result(job: Job) -> Json | None:
    """The job's result. One that another job wrote is removed, so that nothing reads it later."""
    path = job.out_dir / RESULT
    try:
        result = json.loads(path.read_bytes())
    except (FileNotFoundError, IsADirectoryError, ValueError, RecursionError):
        return None
    if isinstance(result, dict) and result.get("id") == job.id:
        return result
    remove(path, inside=job.out_dir)
    return None


def _last_line(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - 500))
        lines = stream.read().decode(errors="replace").strip().splitlines()
    return "".join(filter(str.isprintable, lines[-1])).strip() if lines else None
