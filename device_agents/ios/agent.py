"""The job sequence on iOS: install, store the files, launch, pull, judge."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from device_agents.bundle import RunnerBundle
from device_agents.contract import Batch, DeviceInfo, DeviceSpec, Job, Monitor, Outcome
from device_agents.errors import Cancelled, DeviceError, TransportError
from device_agents.ios import failures
from device_agents.ios.app import App, Served
from device_agents.ios.commands import Commands
from device_agents.ios.discovery import TOOLS, find_device
from device_agents.ios.jetsam import memory_kill
from device_agents.ios.lease import HostLease
from device_agents.ios.models import chip
from device_agents.ios.tool import IosDevice, Tool
from device_agents.options import option, path_option, size_option
from device_agents.outcome import DEADLINE_STATUS, LOG, PHASE, RESULT, judge

T = TypeVar("T")
KILLED = 128 + 9
RETRY_PAUSE_S = 0.5
JETSAM_DELAYS_S = (0.0, 2.0)  # the report is written a moment after the kill
MEMORY_REMEDY = (
    "Use a smaller or quantized model, or --load-mode mmap: mapped weights do not count against the "
    "app's limit. Check that the provisioning profile grants the increased memory limit."
)
TIMEOUT_REMEDY = (
    "Keep the device unlocked with the app in front, since iOS suspends it otherwise; or raise --timeout."
)


class IosAgent:
    def __init__(self, spec: DeviceSpec, monitor: Monitor) -> None:
        self._spec = spec
        self._monitor = monitor
        self._commands = Commands(spec.name, option(spec, "link_timeout"))
        self._held: ExitStack | None = None
        self._app: App | None = None

    @property
    def shell(self) -> None:
        return None

    def probe(self) -> DeviceInfo:
        device = self._device
        if not device.usable:
            raise failures.in_state(self._spec.name, device.state)
        extra = {
            key: self._spec.options[key] for key in ("team_id", "bundle_id") if key in self._spec.options
        }
        if app := path_option(self._spec, "app"):
            extra["app"] = str(app)
        return DeviceInfo(
            platform="ios",
            arch="aarch64",
            identity=option(self._spec, "identity") or device.udid,
            transport=device.tool,
            model=device.model,
            soc=chip(device.product_type),
            os=device.os,
            page_size=16384,
            is_host=device.simulated,
            simulated=device.simulated,
            runs_together=False,
            extra={"product_type": device.product_type, "udid": device.udid, **extra},
        )

    def acquire(self, owner: str) -> None:
        if self._held is not None:
            return
        with ExitStack() as held:
            held.callback(HostLease(self.probe().identity, self._spec.name, owner).release)
            self._scratch = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="ptebench-ios-")))
            self._retry(self._tool.prepare)
            held.callback(self._tool.release)
            self._held = held.pop_all()

    def execute(self, batch: Batch) -> list[Outcome]:
        if batch.together or any(job.prefix or job.after for job in batch.jobs):
            raise DeviceError(
                f"{self._spec.name} runs one app at a time, and no profiler", "Leave the pass out."
            )
        self.acquire(f"process {os.getpid()} on {os.uname().nodename}")
        try:
            return [self._launch(job) for job in batch.jobs]
        except (Cancelled, KeyboardInterrupt):
            if self._app is not None:
                with self._commands.cleaning_up(), suppress(DeviceError, Cancelled):
                    self._app.stop()
            raise

    def cancel(self) -> None:
        self._commands.cancel()

    def close(self) -> None:
        held, self._held, self._app = self._held, None, None
        if held is not None:
            with self._commands.cleaning_up(), suppress(DeviceError, Cancelled, OSError):
                held.close()

    @cached_property
    def _device(self) -> IosDevice:
        return find_device(self._spec, self._commands)

    @cached_property
    def _tool(self) -> Tool:
        return TOOLS[self._device.tool](self._device, self._commands)

    def _retry(self, work: Callable[[], T]) -> T:
        deadline = None
        while True:
            try:
                return work()
            except TransportError:
                deadline = deadline or time.monotonic() + option(self._spec, "retry_for")
                if time.monotonic() >= deadline:
                    raise
                self._monitor.phase("reconnecting")
                self._commands.sleep(RETRY_PAUSE_S)

    def _installed(self, bundle: RunnerBundle) -> App:
        if self._app is None or self._app.bundle.sha256 != bundle.sha256:
            self._app = None
            app = App(
                self._tool, bundle, self._spec.name, self._scratch, self._commands.timeout_s, self._monitor
            )
            if not self._spec.options.get("preinstalled"):  # a device farm signs and installs it itself
                self._retry(app.install_if_changed)
            self._app = app
        return self._app

    def _launch(self, job: Job) -> Outcome:
        app = self._installed(job.runner)
        job.out_dir.mkdir(parents=True, exist_ok=True)
        served = self._retry(partial(self._serve, app, job))
        too_large = self._pull(app, served, job)
        status = self._exit_status(app, served, job)
        outcome = judge(job, status, "ios", timed_out=served.timed_out)
        if served.timed_out:
            return replace(outcome, remedy=TIMEOUT_REMEDY)
        if too_large and status == 0:
            error = f"The launch wrote more than may be pulled: {', '.join(too_large[:3])}"
            return replace(
                outcome, status="error", error=error, remedy="Raise `pull_limit` in the inventory."
            )
        if status == KILLED and (log := self._memory_kill(served.report["pid"])):
            return replace(
                judge(job, status, "ios", out_of_memory=True, system_log=log), remedy=MEMORY_REMEDY
            )
        return outcome

    def _serve(self, app: App, job: Job) -> Served:
        files = {role: file.sha256 for role, file in job.files.items()}
        request = {"job": {"deadline_s": job.timeout_s, **job.spec, "id": job.id, "files": files}}
        for _ in range(2):
            if not app.has(job.files.values()):
                app.store(job.files.values(), size_option(self._spec, "cache_limit"))
            served = app.serve(request, job.timeout_s)
            if app.has(job.files.values()):  # else iOS emptied the app's cache in between
                return served
        raise DeviceError(f"{self._spec.name} keeps deleting the model", "Free some of its storage.")

    def _pull(self, app: App, served: Served, job: Job) -> list[str]:
        """Returns the names of files that were left behind for their size."""
        listed = served.report.get("files") or dict.fromkeys((RESULT, PHASE, LOG))
        room, too_large = size_option(self._spec, "pull_limit"), []
        for name, size in sorted(listed.items(), key=lambda item: item[1] or 0):
            room -= size or 0
            if room < 0:
                too_large.append(name)
            elif size == 0:
                (job.out_dir / Path(name).name).touch()
            elif not name.startswith("/") and ".." not in name.split("/"):
                self._retry(partial(app.pull, f"{served.folder}/{name}", job.out_dir / name, size))
        return too_large

    def _exit_status(self, app: App, served: Served, job: Job) -> int | None:
        """From the app's own files. What a launcher says of an app's status cannot be relied on."""
        if "status" in served.report:
            return int(served.report["status"])
        if "pid" not in served.report or served.timed_out:
            return None
        if (number := self._retry(partial(app.read, f"{served.folder}/signal"))) and number.isdigit():
            return 128 + int(number)
        with suppress(OSError, ValueError):  # the runner ends the process itself at a deadline or an abort
            result = json.loads((job.out_dir / RESULT).read_bytes())
            if result.get("status") == "error":
                return DEADLINE_STATUS if result.get("timed_out") else 1
        return KILLED  # the one ending that leaves no trace

    def _memory_kill(self, pid: int) -> str | None:
        for delay in () if self._device.simulated else JETSAM_DELAYS_S:
            self._commands.sleep(delay)
            with tempfile.TemporaryDirectory(dir=self._scratch) as folder, suppress(DeviceError):
                report = self._tool.last_memory_report(Path(folder))
                if report and (found := memory_kill(report, pid)):
                    return found
        return None
