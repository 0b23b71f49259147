"""A held device, as a pass sees it: launches go in, and stored launches come out."""

import os
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from device_agents.bundle import RunnerBundle
from device_agents.contract import Agent, Batch, DeviceInfo, Job, Json, Shell
from device_agents.errors import Cancelled
from device_agents.host.files import write_atomically
from device_agents.ownership import move, remove
from orchestrator import backends
from orchestrator.backends.programs import check_runs
from orchestrator.execute.conditions import Conditions
from orchestrator.execute.monitor import DeviceMonitor
from orchestrator.execute.runners import Runners
from orchestrator.plan.apps import options_of
from orchestrator.plan.model import Case
from orchestrator.runfolder import OUTCOME, CaseFolder, Launch, RunFolder, dump_json


@dataclass(frozen=True)
class LaunchRequest:
    """`pass_name` and `index` name the launch's folder. `spec` adds to, or overrides, the job file's keys."""

    case: Case
    pass_name: str
    index: int = 0
    spec: Mapping[str, Any] = field(default_factory=dict)
    program: str = "default"
    prefix: tuple[str, ...] = ()
    prefix_is_parent: bool = False
    after: str = ""
    lasts_s: float = 0.0  # time that it is meant to take, which --timeout does not count
    salvaged: bool = False  # what it has written is kept if the user stops it


class Session:
    def __init__(
        self, agent: Agent, info: DeviceInfo, run: RunFolder, runners: Runners, monitor: DeviceMonitor
    ) -> None:
        self.info = info
        self.monitor = monitor
        self.conditions = Conditions(agent.shell, info, monitor)
        self._agent = agent
        self.run = run
        self._runners = runners
        # Job keys that the runner found a model to need, so that later launches need not find them again.
        self._adapted: dict[str, Json] = defaultdict(dict)
        # A case's first launch settles its threads, whatever cores the system offers later ones.
        self._threads: dict[str, int | None] = {}
        self._able: set[str] = set()

    @property
    def shell(self) -> Shell | None:
        return self._agent.shell

    def folder(self, case: Case) -> CaseFolder:
        return self.run.of(case)

    def runner(self, case: Case) -> RunnerBundle:
        """Raises `DeviceError` if it is known that the model cannot run with it on this device."""
        runner = self._runners.get(self.info, case.settings, self.monitor)
        if case.id not in self._able and backends.accelerators(case.job.get("backends")):
            check_runs(case.files["model"].path, self.info, runner)
            self._able.add(case.id)
        return runner

    def launch(self, request: LaunchRequest) -> Launch:
        return self.launch_together([request])[0]

    def launch_together(self, requests: Sequence[LaunchRequest]) -> list[Launch]:
        """Run the launches side by side. Ones that the run folder holds are not repeated: that is resume."""
        paths = [self.folder(r.case).launch_path(r.pass_name, r.index) for r in requests]
        if not all(path.exists() for path in paths):
            self._measure(requests, paths)
        launches = [Launch(path) for path in paths]
        for request, launch in zip(requests, launches, strict=True):
            if launch.ok:
                self._adapted[request.case.id].update(launch.result.get("adapted") or {})
                self._threads.setdefault(request.case.id, launch.result.get("threads"))
        return launches

    def _measure(self, requests: Sequence[LaunchRequest], paths: Sequence[Path]) -> None:
        first = requests[0]
        self.monitor.check_cancelled()
        jobs = [self._job(request, path) for request, path in zip(requests, paths, strict=True)]
        try:
            before = self.conditions.before_launch(first.case.settings)
            self.monitor.launch(
                first.case.label, self.folder(first.case).qualified(first.pass_name), first.index
            )
            with self.monitor.measuring(self.info.is_host):
                started, start = time.time(), time.monotonic()
                outcomes = self._agent.execute(Batch(jobs, together=len(jobs) > 1))
                seconds = time.monotonic() - start
            if any(outcome.status != "ok" for outcome in outcomes):
                self.monitor.check_cancelled()  # a launch that the user stopped is no result
            state = {"before": before, "after": self.conditions.after_launch()}
            for request, job, outcome in zip(requests, jobs, outcomes, strict=True):
                name = self.folder(request.case).qualified(request.pass_name)
                when = {"pass": name, "index": request.index, "started": started}
                record = {**asdict(outcome), **when, "seconds": seconds, "state": state}
                write_atomically(job.out_dir / OUTCOME, dump_json(record))
            for job, path in zip(jobs, paths, strict=True):
                # Half of a pair, left by a kill between two renames, has no partner to be compared with.
                move(job.out_dir, path, inside=path.parent)
        except Cancelled:
            for request, job in zip(requests, jobs, strict=True):
                if job.salvaged and any(job.out_dir.iterdir()):
                    kept = self.folder(request.case).salvage_path(request.pass_name)
                    move(job.out_dir, kept, inside=kept.parent)
            raise
        finally:
            for job in jobs:
                remove(job.out_dir, inside=job.out_dir.parent)

    def _job(self, request: LaunchRequest, path: Path) -> Job:
        case, settings = request.case, request.case.settings
        cpus = self.conditions.cpus(settings)
        spec: Json = {
            "pass": request.pass_name,
            "method": case.method,
            "threads": settings.threads or self._threads.get(case.id),
            "cpus": cpus,
            "seed": settings.seed,
            **asdict(options_of(case, self.info.platform)),
            "deadline_s": settings.timeout + request.lasts_s,
            **case.job,
            **self._adapted[case.id],
            **request.spec,
        }
        is_traced = spec["pass"] == "trace" or bool(spec.get("traced"))
        spec["backend_options"] = [
            {"backend": backend.id, "key": key, "value": value}
            for backend in backends.of_program(spec.get("backends"))
            for key, value in backend.options(is_traced).items()
        ] or None
        runner = self.runner(case)
        out_dir = path.with_name(f".{path.name}.partial")
        remove(out_dir, inside=path.parent)
        out_dir.mkdir(parents=True)
        return Job(
            id=os.urandom(12).hex(),
            runner=runner.for_job(spec),
            files=case.files,
            spec={key: value for key, value in spec.items() if value is not None},
            timeout_s=settings.timeout + request.lasts_s,
            out_dir=out_dir,
            program=request.program,
            prefix=request.prefix,
            prefix_is_parent=request.prefix_is_parent,
            after=request.after,
            salvaged=request.salvaged,
        )
