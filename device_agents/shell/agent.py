"""The job sequence, written once above the transports: lease, stage, launch, pull, judge."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from shlex import quote
from typing import TypeVar

from device_agents.contract import Batch, Completed, DeviceInfo, DeviceSpec, Job, Monitor, Outcome
from device_agents.environment import asked_for
from device_agents.errors import Cancelled, DeviceError
from device_agents.options import check_spec, size_option
from device_agents.shell.cache import DeviceCache
from device_agents.shell.launch import Launch
from device_agents.shell.lease import Lease, LeaseLost
from device_agents.shell.link import Link
from device_agents.shell.local_launch import LocalLaunch
from device_agents.shell.postmortem import Examiner
from device_agents.shell.probe import PROBE_SCRIPT, Probed, parse_probe
from device_agents.shell.transfer import InPlace, Staged, Storage
from device_agents.transports import open_transport
from device_agents.transports.base import Transport

T = TypeVar("T")
LEASE_RECOVERIES = 3
REMOVAL_S = 300.0


@dataclass(frozen=True)
class _Holding:
    """What is known only for as long as one lease lasts."""

    owner: str
    lease: Lease
    storage: Storage


def open_shell_agent(spec: DeviceSpec, monitor: Monitor | None = None) -> "ShellAgent":
    check_spec(spec)
    asked_for()  # a mistake in it shows before the device is touched
    return ShellAgent(spec, open_transport(spec), monitor or Monitor())


class ShellAgent:
    """An `Agent`, and its own `Shell`."""

    def __init__(self, spec: DeviceSpec, transport: Transport, monitor: Monitor) -> None:
        self._spec = spec
        self._monitor = monitor
        self._link = Link(transport, spec, monitor)
        self._holding: _Holding | None = None
        self._restores: dict[str, str] = {}
        self._applied: dict[str, str] = {}

    @property
    def shell(self) -> "ShellAgent":
        return self

    def probe(self) -> DeviceInfo:
        return self._probed.info

    def acquire(self, owner: str) -> None:
        if self._holding is None:
            self._take(owner)

    def execute(self, batch: Batch) -> list[Outcome]:
        groups = [batch.jobs] if batch.together and batch.jobs else [[job] for job in batch.jobs]
        outcomes = []
        try:
            for jobs in groups:
                outcomes += self._under_lease(partial(self._launch, jobs, batch.together))
        except (Cancelled, KeyboardInterrupt):
            self._stop_jobs()
            raise
        return outcomes

    def stage(self, jobs: Sequence[Job]) -> list[Staged]:
        """Send the jobs' files now, which `execute` otherwise does."""
        return self._under_lease(lambda holding: holding.storage.stage(jobs))

    def run(self, script: str, timeout_s: float = 30.0) -> Completed:
        """After a transport fault the script runs again, so it must be safe to repeat."""
        if self._holding is None:
            return self._link.run(script, timeout_s)
        return self._under_lease(lambda holding: holding.lease.run(script, timeout_s))

    def change(self, name: str, apply: str, restore: str) -> Completed:
        """A second change of one name keeps the first `restore`, which knows the original state."""
        self._restores.setdefault(name, restore)
        completed = self._under_lease(lambda holding: self._apply(holding.lease, name, apply))
        if completed.status == 0:
            self._applied[name] = apply
        return completed

    def holder(self) -> str | None:
        """Who holds the device now, if anyone does."""
        return Lease(self._link, self._spec, self._probed.layout).holder()

    def clean(self) -> int:
        """Remove the product's files from the device. Returns the bytes freed."""
        sizes = self._under_lease(lambda holding: holding.lease.output("remove_all", REMOVAL_S))
        self._release()
        return 1024 * sum(map(int, re.findall(r"^(\d+)\s", sizes, re.MULTILINE)))

    def cancel(self) -> None:
        self._link.cancelled.set()

    def close(self) -> None:
        # Where the device is out of reach, its keeper does the same once the lease runs out.
        with self._link.cleaning_up(), suppress(DeviceError):
            self._release()
        self._link.transport.disconnect()

    @cached_property
    def _probed(self) -> Probed:
        reply = self._link.run(PROBE_SCRIPT, self._link.timeout_s)
        return parse_probe(reply.stdout or reply.stderr, self._spec, self._link.transport.name)

    @cached_property
    def _examiner(self) -> Examiner:
        return Examiner(self._link, self._probed, self._spec.name)

    def _take(self, owner: str, lost: Lease | None = None) -> _Holding:
        lease = Lease(self._link, self._spec, self._probed.layout)
        try:
            lease.take(owner, lost)
        except (Cancelled, KeyboardInterrupt):
            with self._link.cleaning_up(), suppress(DeviceError):
                lease.release()
            raise
        self._holding = _Holding(owner, lease, self._storage(lease))
        return self._holding

    def _storage(self, lease: Lease) -> Storage:
        if self._spec.scheme == "local":
            return InPlace(size_option(self._spec, "pull_limit"))
        return DeviceCache(lease, self._spec, self._monitor, self.probe().is_host)

    def _release(self) -> None:
        holding, self._holding = self._holding, None
        self._restores.clear()
        self._applied.clear()
        if holding is not None:
            with suppress(DeviceError):
                holding.storage.trim()
            holding.lease.release()

    def _under_lease(self, work: Callable[[_Holding], T]) -> T:
        """A lost lease took the settings and the launch with it: take it again and start the work anew."""
        holding = self._holding or self._take(f"process {os.getpid()} on {os.uname().nodename}")
        for _ in range(LEASE_RECOVERIES):
            with suppress(LeaseLost):
                return work(holding)
            self._monitor.phase("taking the lease again")
            holding.lease.abandon()
            holding = self._take(holding.owner, holding.lease)
            for name, apply in self._applied.items():
                self._apply(holding.lease, name, apply)
        return work(holding)

    def _apply(self, lease: Lease, name: str, apply: str) -> Completed:
        """The way back is on the device before anything changes."""
        record = quote(f"{lease.folder}/restore.{list(self._restores).index(name):04}")
        script = f"put {quote(self._restores[name])} >{record} && eval {quote(apply)}"
        return lease.run(script, max(30.0, self._link.timeout_s))

    def _launch(self, jobs: Sequence[Job], together: bool, holding: _Holding) -> list[Outcome]:
        for job in jobs:
            job.out_dir.mkdir(parents=True, exist_ok=True)
        staged = holding.storage.stage(jobs)
        launch = LocalLaunch if self._spec.scheme == "local" else Launch
        endings = launch(holding.lease, holding.storage, jobs, together).run(staged)
        return [self._examiner.examine(job, ending) for job, ending in zip(jobs, endings, strict=True)]

    def _stop_jobs(self) -> None:
        if self._holding is not None:
            with self._link.cleaning_up(), suppress(DeviceError):
                self._holding.lease.run("stop_jobs")
