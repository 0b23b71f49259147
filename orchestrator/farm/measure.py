"""Measures one `devicefarm://` device's cases, in as many farm runs as the limits need."""

import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from device_agents.contract import DeviceInfo, Json
from device_agents.devicefarm.service import DeviceFarm
from device_agents.devicefarm.target import Target, one_model
from device_agents.errors import DeviceError, Problem
from orchestrator.execute.engine import pending_units
from orchestrator.execute.monitor import DeviceMonitor
from orchestrator.execute.runners import Runners
from orchestrator.execute.worker import Unit
from orchestrator.farm import limits, package
from orchestrator.farm.collect import PHONE, Unfinished, collect, drop_adopted, phone_name
from orchestrator.plan.model import Case
from orchestrator.runfolder import RunFolder
from orchestrator.runfolder.farm_rounds import Round, rounds

# A web test is the one kind that needs no app. A Node package is the one whose layout is not checked.
_TEST_TYPES = {"android": "APPIUM_WEB_NODE", "ios": "APPIUM_NODE"}
_LONGEST_RUN_SECONDS = (limits.QUEUE_HOURS * 60 + 2 * limits.JOB_MINUTES) * 60


def measure_on_farm(run: RunFolder, runners: Runners, monitor: DeviceMonitor) -> None:
    _FarmDevice(run, runners, monitor).measure()


class _FarmDevice:
    def __init__(self, run: RunFolder, runners: Runners, monitor: DeviceMonitor) -> None:
        self._run = run
        self._runners = runners
        self._monitor = monitor
        self._given_up: set[str] = set()
        monitor.phase("connecting to Device Farm")
        self._farm = DeviceFarm(monitor.sleep)
        self._target = Target.resolve(self._farm, run.plan.devices[monitor.name][0])

    def measure(self) -> None:
        try:
            for earlier in self._open_rounds():
                self._reattach(earlier)
            while pending := self._pending_by_phone():
                for started in [self._schedule(phone, units) for phone, units in pending.items()]:
                    self._give_up_on(self._finish(started))
        finally:
            # Also when a call failed just as the user interrupted.
            if self._monitor.cancelled:
                for one in self._open_rounds():
                    if one.has("scheduled"):
                        self._stop(one.note("scheduled")["arn"])

    def _open_rounds(self) -> list[Round]:
        return [one for one in rounds(self._run.path, self._monitor.name) if not one.has("collected")]

    def _pending_by_phone(self) -> dict[str | None, list[Unit]]:
        by_phone: dict[str | None, list[Unit]] = {}
        for unit in pending_units(self._run).get(self._monitor.name, ()):
            if not any(case.id in self._given_up for case in unit):
                by_phone.setdefault(unit[0].variant.get(PHONE), []).append(unit)
        return by_phone

    def _reattach(self, one: Round) -> None:
        """What an earlier attempt left undone is scheduled again, so its failures are not final."""
        if not one.has("scheduled"):
            # The process died around `schedule_run`, which may or may not have got through.
            runs = self._runs_of(one)
            if not runs:
                one.add_note("collected", {"phones": {}})
                return
            one.add_note("scheduled", {"arn": runs[0]["arn"]})
            self._stop_twins(one)
        self._monitor.phase(f"reattaching to {one.note('scheduled')['arn']}")
        with suppress(_NoJobs):
            self._finish(one)

    def _schedule(self, phone: str | None, pending: Sequence[Unit]) -> Round:
        units = package.fitting(pending)
        target = self._target
        if phone:
            selection = one_model(self._phone_arns()[phone])
        else:
            selection = target.on_one_platform(self._farm, self._monitor.phase)
        request = {
            "projectArn": target.project,
            **self._upload([case for unit in units for case in unit]),
            **selection,
            "executionConfiguration": {"jobTimeoutMinutes": limits.JOB_MINUTES, "videoCapture": False},
        }
        if target.execution_role:
            request["configuration"] = {"executionRoleArn": target.execution_role}
        self._monitor.check_cancelled()
        name = f"ptebench-{self._run.plan.run_id}-{len(rounds(self._run.path)):03d}-{os.urandom(2).hex()}"
        ids = [[case.id for case in unit] for unit in units]
        one = Round.plan(
            self._run.path, {"name": name, "device": self._monitor.name, PHONE: phone, "units": ids}
        )
        answer = self._farm.call("schedule_run", name=name, **request)
        one.add_note("scheduled", {"arn": answer["run"]["arn"]})
        if answer["ResponseMetadata"]["RetryAttempts"]:
            self._stop_twins(one)
        return one

    def _runs_of(self, one: Round) -> list[Json]:
        runs = self._farm.listing("list_runs", "runs", arn=self._target.project)
        return [run for run in runs if run["name"] == one.path.name]

    def _stop_twins(self, one: Round) -> None:
        """`schedule_run` is not idempotent: an attempt whose answer was lost may have started a run too."""
        for run in self._runs_of(one):
            if run["arn"] != one.note("scheduled")["arn"] and run.get("status") != "COMPLETED":
                self._stop(run["arn"])

    def _upload(self, cases: Sequence[Case]) -> Json:
        """Returns the arguments of `schedule_run` that name the uploads."""
        platform, monitor = self._target.platform, self._monitor
        info = DeviceInfo(platform, "aarch64", identity="", transport="devicefarm")
        runners = {case.id: self._runners.get(info, case.settings, monitor) for case in cases}
        kind = _TEST_TYPES[platform]

        def progress(done: int, total: int) -> None:
            monitor.check_cancelled()
            monitor.transfer(done, total)

        def upload(path: Path, upload_type: str) -> str:
            monitor.phase(f"uploading {path.name}")
            return self._farm.upload(self._target.project, path, upload_type, progress)

        with (
            tempfile.TemporaryDirectory(prefix=".package-", dir=self._run.path) as scratch,
            monitor.host_work(),
        ):
            archive, spec, app = (
                Path(scratch, name) for name in ("ptebench.zip", "ptebench.yml", "ptebench.ipa")
            )
            monitor.phase("packaging")
            package.write_package(archive, self._run.plan, cases, runners, platform)
            spec.write_text(package.testspec(platform))
            arguments: Json = {}
            if platform == "ios":
                package.write_ipa(app, list(runners.values()))
                arguments["appArn"] = upload(app, "IOS_APP")
            arguments["test"] = {
                "type": kind,
                "testPackageArn": upload(archive, f"{kind}_TEST_PACKAGE"),
                "testSpecArn": upload(spec, f"{kind}_TEST_SPEC"),
                "parameters": {"app_performance_monitoring": "false"},
            }
        return arguments

    def _phone_arns(self) -> dict[str, str]:
        collected = (one for one in rounds(self._run.path, self._monitor.name) if one.has("collected"))
        return {phone: arn for one in collected for phone, arn in one.note("collected")["phones"].items()}

    def _finish(self, one: Round) -> list[Unfinished]:
        arn = one.note("scheduled")["arn"]
        for _ in self._farm.polls(_LONGEST_RUN_SECONDS, f"the run {arn}"):
            remote = self._farm.call("get_run", arn=arn)["run"]
            if remote["status"] == "COMPLETED":
                break
            self._monitor.phase(f"Device Farm: {remote['status'].lower().replace('_', ' ')}")
        self._monitor.phase("downloading the artifacts")
        jobs = _by_phone(list(self._farm.listing("list_jobs", "jobs", arn=arn)), one.note("planned")[PHONE])
        left = collect(self._farm, self._run.path, one, jobs) if jobs else []
        collected = {
            "result": remote["result"],
            "device_minutes": remote.get("deviceMinutes", {}).get("total"),
            "phones": {phone: job["device"]["arn"] for phone, job in jobs.items()},
        }
        one.add_note("collected", collected)
        drop_adopted(one)
        self._run = RunFolder.open(self._run.path)
        if not jobs:
            raise _NoJobs(
                f"The Device Farm run ended {remote['result']} on no phone: {remote.get('message', '')}",
                "Check that the pool or the filters match an available phone.",
            )
        return left

    def _give_up_on(self, left: Sequence[Unfinished]) -> None:
        """Work that a limit cut short goes into another run. A failure would only spend the minutes again."""
        for job in left:
            if job.limit and job.progressed:
                continue
            for unit in job.units[:1] if job.limit else job.units:
                for case in unit:
                    self._given_up.add(case.id)
                    self._run.of(case).add_fault(job.reason)

    def _stop(self, arn: str) -> None:
        try:
            self._farm.call("stop_run", arn=arn)
            self._monitor.phase(f"stopped {arn}")
        except Problem as problem:
            self._monitor.phase(f"could not stop {arn}, which may still cost money: {problem.message}")


class _NoJobs(DeviceError):
    pass


def _by_phone(jobs: list[Json], planned_phone: str | None) -> dict[str, Json]:
    if planned_phone and jobs:
        return {planned_phone: jobs[0]}
    seen: Counter[str] = Counter()
    named = {}
    for job in sorted(jobs, key=lambda job: str(job["arn"])):
        name = phone_name(job)
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} #{seen[name]}"] = job
    return named
