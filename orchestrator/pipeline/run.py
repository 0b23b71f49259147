"""A run from its plan to its upload: execute, analyse, report, publish."""

import errno
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from device_agents.build import check_request
from device_agents.errors import Problem, UsageError
from device_agents.host.files import write_atomically
from device_agents.options import path_option
from orchestrator.catalogue import exit_status
from orchestrator.catalogue.result import Document
from orchestrator.execute.display import Display
from orchestrator.execute.engine import execute
from orchestrator.pipeline.documents import analyse, write_report
from orchestrator.pipeline.passes import MEASURERS
from orchestrator.plan.model import Case, Delivery, Plan
from orchestrator.plan.origin import Restorer
from orchestrator.runfolder import PLAN, RunFolder, dump_json, sole_writer
from orchestrator.runfolder.document import stored_document, stored_results
from orchestrator.runfolder.losses import lost_files, reopen

DEFAULT_WAIT_SECONDS = 600.0


@dataclass
class Finished:
    run: RunFolder
    document: Document
    interrupted: bool = False
    advice: str = ""  # how to go on after the interruption
    notes: list[str] = field(default_factory=list)  # where the results went
    problems: list[Problem] = field(default_factory=list)  # deliveries that failed

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return exit_status.INTERRUPTED
        return exit_status.FAILED if self.problems else exit_status.of_document(self.document)


def start(plan: Plan, out: Path | None, display: Display, wait: float = DEFAULT_WAIT_SECONDS) -> Finished:
    check_delivery(plan)
    _check_apps(plan, plan.cases)
    for model, shapes in dict.fromkeys((case.model, case.at_bounds) for case in plan.cases if case.at_bounds):
        display.say(
            f"{model} is timed at its dynamic dimensions' bounds, {shapes}; --shape gives another size"
        )
    path = out or Path("runs") / plan.run_id
    with sole_writer(path):
        return _carry_out(RunFolder.create(path, plan), plan.delivery, display, wait)


def resume(path: Path, asked: Delivery, display: Display, wait: float = DEFAULT_WAIT_SECONDS) -> Finished:
    """Measures what the run lacks. What `asked` leaves unset is delivered as the run first planned."""
    run = RunFolder.open(path)
    if run.plan.cases and not run.plan.devices:
        raise UsageError(f"{path} was merged from other runs", "Resume those, then merge them again.")
    planned = run.plan.delivery
    delivery = Delivery(
        upload=asked.upload or planned.upload,
        trace_url=asked.trace_url or planned.trace_url,
        export_perfetto=asked.export_perfetto or planned.export_perfetto,
    )
    with sole_writer(run.path):
        damaged = _damaged_cases(run)
        pending = [case for case in run.plan.cases if case.id in damaged or not run.of(case).done]
        for runner in {(case.settings.executorch, case.settings.runner) for case in pending}:
            check_request(*runner)
        _check_apps(run.plan, pending)
        check_delivery(replace(run.plan, delivery=delivery))
        run = _with_files(run, pending, display)
        for case in run.plan.cases:
            if case.id in damaged:
                reopen(run.of(case), damaged[case.id])
        return _carry_out(run, delivery, display, wait)


def check_delivery(plan: Plan) -> None:
    """Finds a bad destination before the benchmark has spent its time."""
    delivery = plan.delivery
    if delivery.export_perfetto and not delivery.shared_at:
        raise UsageError(
            "--export-perfetto needs somewhere to put the traces",
            "Add --upload s3://BUCKET/PREFIX, or open them from this host with `orchestrate view`.",
        )
    if delivery.trace_url:
        from orchestrator.publish.trace_url import check_template

        check_template(delivery.trace_url, plan)
    if delivery.upload is not None:
        from orchestrator.publish.s3 import check_destination

        check_destination(delivery.upload)


def conclude(run: RunFolder, delivery: Delivery, display: Display) -> Finished:
    """Everything that follows the measurements."""
    finished = Finished(run, analyse(run, display.say))
    write_report(run, finished.document, display.say)
    try:
        _deliver(finished, delivery, display)
    except KeyboardInterrupt:
        finished.interrupted = True
        again = f" `{_upload_command(run, delivery.upload)}` finishes the upload." if delivery.upload else ""
        finished.advice = f"Interrupted after everything was measured.{again}"
    return finished


def _deliver(finished: Finished, delivery: Delivery, display: Display) -> None:
    run = finished.run
    if delivery.trace_url:
        from orchestrator.publish.trace_url import write_traces

        with _delivering(finished):
            written = write_traces(delivery.trace_url, run, finished.document)
            finished.notes += [f"Trace: {place}" for place in written]
    if delivery.upload:
        from orchestrator.publish.s3 import upload_run

        display.say(f"uploading to {delivery.upload}")
        again = _upload_command(run, delivery.upload)
        with _delivering(finished, f"The run is safe in {run.path}; `{again}` repeats the upload."):
            finished.notes.append(f"Uploaded: {upload_run(run, delivery.upload)}")
    if delivery.export_perfetto and delivery.shared_at and not finished.problems:
        from orchestrator.publish.perfetto import share_traces

        with _delivering(finished):
            finished.notes += share_traces(run, finished.document, delivery.shared_at)


def _upload_command(run: RunFolder, url: str) -> str:
    return shlex.join(["orchestrate", "upload", str(run.path), url])


def _resume_command(run: RunFolder) -> str:
    return shlex.join(["orchestrate", f"--resume={run.path}"])


def _carry_out(run: RunFolder, delivery: Delivery, display: Display, wait: float) -> Finished:
    try:
        if run.plan.bisect:
            from orchestrator.pipeline.searching import search

            run, completed = search(run, wait, display)
        else:
            completed = execute(run, MEASURERS, wait, display)
        if any(spec.scheme == "devicefarm" for pool in run.plan.devices.values() for spec in pool):
            run = RunFolder.open(run.path)  # its plan now names the phones that the farm chose
        finished = conclude(run, delivery if completed else Delivery(), display)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise Problem(
            f"The host's disk is full ({error})" if full else f"The run stopped: {error}",
            f"What was measured is safe. {'Free some space' if full else 'Mend that'}, "
            f"then run `{_resume_command(run)}`.",
        ) from error
    except KeyboardInterrupt:
        display.say(f"`{_resume_command(run)}` finishes the run.")
        raise
    if not completed:
        finished.interrupted = True
        finished.advice = f"Interrupted. `{_resume_command(run)}` finishes the run."
    return finished


@contextmanager
def _delivering(finished: Finished, advice: str = "") -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        finished.problems.append(Problem(problem.message, f"{problem.remedy} {advice}".strip()))


def _damaged_cases(run: RunFolder) -> dict[str, list[str]]:
    """Their lost files, by id. A finished case whose stored figures are sound needs no measuring."""
    stored, damaged = stored_results(stored_document(run)), {}
    for folder in map(run.of, run.plan.cases):
        result = stored.get(folder.case.id)
        if not (folder.done and result and result["status"] == "ok") and (lost := lost_files(folder, result)):
            damaged[folder.case.id] = lost
    return damaged


def _check_apps(plan: Plan, cases: Sequence[Case]) -> None:
    """The bundles that the inventory names, where no --runner overrides them."""
    pools = ((case, plan.devices.get(case.device, ())) for case in cases if not case.settings.runner)
    apps = {(case.settings.executorch, path_option(spec, "app")) for case, pool in pools for spec in pool}
    for executorch, app in apps:
        if app:
            check_request(executorch, str(app))


def _with_files(run: RunFolder, pending: Sequence[Case], display: Display) -> RunFolder:
    """Checks that their files are as planned, and makes again those that the cache has lost."""
    restorer = Restorer(display.say)
    restored = {case.id: restorer.restored(case) for case in pending}
    plan = replace(run.plan, cases=tuple(restored.get(case.id, case) for case in run.plan.cases))
    if plan != run.plan:
        write_atomically(run.path / PLAN, dump_json(plan.to_json()))
    return RunFolder(run.path, plan)
