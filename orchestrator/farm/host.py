"""What the test spec runs on Device Farm's host, from the unpacked package. Standard library only."""

import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from device_agents.contract import DeviceSpec, Json
from device_agents.host.files import HostFile, write_atomically
from device_agents.ownership import remove
from orchestrator.catalogue import exit_status
from orchestrator.execute.display import PlainDisplay
from orchestrator.execute.engine import execute
from orchestrator.execute.worker import Measurers
from orchestrator.plan.model import Plan
from orchestrator.runfolder import RunFolder, dump_json, read_json

WORK = "work.json"
RUN = "ptebench-run"
ENDING = "ending.json"
WATCH_SECONDS = 0.5


def main(measurers: Measurers) -> int:
    work = read_json(Path(WORK))
    platform = os.environ["DEVICEFARM_DEVICE_PLATFORM_NAME"].lower()
    if platform != work["platform"]:
        sys.exit(
            f"This run is for {work['platform']}, and the phone runs {platform}. Use a pool of one platform."
        )
    os.environ.setdefault("ORCHESTRATE_CACHE", tempfile.mkdtemp(prefix="ptebench-"))
    run = RunFolder.create(Path(os.environ["DEVICEFARM_LOG_DIR"]) / RUN, _plan_here(work))
    watchdog = _Watchdog(run.path, work["seconds"], work["stop_at_bytes"])
    with suppress(KeyboardInterrupt):
        execute(run, measurers, wait_seconds=60.0, display=PlainDisplay())
        watchdog.stand_down()
    limit = "size" if _trim(run, work["keep_bytes"]) else watchdog.limit
    write_atomically(run.path / ENDING, dump_json({"limit": limit}))
    folders = [run.of(case) for case in run.plan.cases]
    failed = any(
        folder.faults() or not all(launch.ok for launch in folder.launches("timing")) for folder in folders
    )
    return exit_status.FAILED if failed else exit_status.DONE


def _plan_here(work: Json) -> Plan:
    plan = Plan.from_json(work["plan"])
    name, udid = plan.cases[0].device, os.environ["DEVICEFARM_DEVICE_UDID"]
    if work["platform"] == "ios":
        # The farm has installed the app, signed with its own identity.
        spec = DeviceSpec(name, f"ios://{udid}", options={"preinstalled": True})
    else:
        spec = DeviceSpec(name, f"adb://{udid}")
    cases = tuple(
        replace(case, files=_absolute(case.files), attachments=_absolute(case.attachments))
        for case in plan.cases
    )
    return replace(plan, cases=cases, devices={name: (spec,)})


def _absolute(files: Mapping[str, HostFile]) -> dict[str, HostFile]:
    return {role: replace(file, path=file.path.absolute()) for role, file in files.items()}


class _Watchdog:
    """Interrupts the run, as Ctrl-C would, before the farm's limits cost it everything."""

    def __init__(self, folder: Path, seconds: float, most_bytes: int) -> None:
        self.limit: str | None = None
        self._over = threading.Event()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
        arguments = (folder, time.monotonic() + seconds, most_bytes)
        threading.Thread(target=self._watch, args=arguments, daemon=True).start()

    def stand_down(self) -> None:
        self._over.set()

    def _watch(self, folder: Path, deadline: float, most_bytes: int) -> None:
        while not self._over.wait(WATCH_SECONDS):
            self.limit = (
                "time" if time.monotonic() > deadline else "size" if _size(folder) > most_bytes else None
            )
            if self.limit and not self._over.is_set():
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                return


def _trim(run: RunFolder, most_bytes: int) -> bool:
    """Drops whole cases, unfinished and then large ones first. A later run measures them again."""
    folders = [run.of(case) for case in run.plan.cases]
    sizes = {folder.path: _size(folder.path) for folder in folders}
    total = _size(run.path)
    too_large = total > most_bytes
    for folder in sorted(folders, key=lambda folder: (folder.done, -sizes[folder.path])):
        if total > most_bytes:
            remove(folder.path, inside=run.path)
            total -= sizes[folder.path]
    return too_large


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # launches are renamed while this walks
                total += os.path.getsize(os.path.join(parent, name))
    return total
