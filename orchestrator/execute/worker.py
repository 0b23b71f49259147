"""Measures one device's cases, one after another."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError, Problem, TransportError
from device_agents.files import write_atomically
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.execute.claim import Claims
from orchestrator.execute.monitor import DeviceMonitor
from orchestrator.execute.runners import Runners
from orchestrator.execute.session import Session
from orchestrator.formats.pte import check_program
from orchestrator.plan.model import Case
from orchestrator.runfolder import MAX_PROGRAM_BYTES, PROGRAM, CaseFolder, RunFolder

# A case alone, or the two sides of a pair.
Unit = tuple[Case, ...]


Collector = Callable[[Session, Case], None]
PairCollector = Callable[[Session, Case, Case], None]


@dataclass(frozen=True)
class Measurers:
    """What the layers above hand to the engine, which knows no pass and no farm."""

    of_pass: Callable[[str], Collector]
    of_pair: Callable[[str], PairCollector]
    on_farm: Callable[[RunFolder, Runners, DeviceMonitor], None]


def measure_device(
    run: RunFolder,
    units: Sequence[Unit],
    measurers: Measurers,
    claims: Claims,
    runners: Runners,
    monitor: DeviceMonitor,
) -> None:
    """Raises a `Problem` only when the device is lost; one case's problem is recorded with that case."""
    begun = (run.of(case).note("device") for unit in units for case in unit)
    earlier = next(filter(None, begun), None)
    # One result must not mix two devices, so a resumed case goes back to the one that it began on.
    pool = [spec for spec in run.plan.devices[monitor.name] if not earlier or spec.name == earlier["name"]]
    with claims.claim(pool, monitor) as (agent, info, spec):
        if earlier and any(earlier[key] != getattr(info, key) for key in ("model", "soc", "os")):
            raise DeviceError(
                f"{spec.name} is not the device, or not the system, on which this run began",
                "Connect that device and resume again, or start a new run.",
            )
        session = Session(agent, info, run, runners, monitor)
        for unit in units:
            folders = [run.of(case) for case in unit]
            try:
                for folder in folders:
                    _record_setup(session, spec, folder)
                _measure(session, unit, measurers)
            except TransportError:
                raise
            except Problem as problem:
                monitor.phase(f"{unit[-1].label}: {problem.message}")
                for folder in folders:
                    folder.add_fault(str(problem))
            else:
                for folder in folders:
                    folder.mark_done()


def tasks(unit: Unit) -> list[tuple[str, Unit]]:
    """Each pass, with the case that it measures, or with both sides at once."""
    shared = [name for name in unit[0].settings.passes if all(name in case.settings.passes for case in unit)]
    paired = [name for name in shared if len(unit) == 2 and PASSES_BY_NAME[name].paired]
    listed = [(name, unit) for name in paired]
    for case in unit:
        for name in (name for name in case.settings.passes if name not in paired):
            steps = [case.at_step(step) for step in case.steps if step in PASSES_BY_NAME[name].steps]
            listed += [(name, (one,)) for one in steps or [case]]
    return listed


def _measure(session: Session, unit: Unit, measurers: Measurers) -> None:
    problems = []
    for name, cases in tasks(unit):
        try:
            if len(cases) == 2:
                measurers.of_pair(name)(session, *cases)
            elif not _cannot_run(session.folder(cases[0])):
                measurers.of_pass(name)(session, *cases)
        except TransportError:
            raise
        except Problem as problem:
            problems.append(problem)  # the other passes still get their turn
        session.monitor.step_done()
    if problems:
        raise problems[0]


def _cannot_run(folder: CaseFolder) -> bool:
    """The runner refused the model itself, so every further pass would only say so again.

    A language model may refuse the timing pass's generated position, and still generate.
    """
    launches = folder.launches("timing")
    return not folder.case.language and bool(launches) and launches[0].outcome["status"] == "error"


def _record_setup(session: Session, spec: DeviceSpec, folder: CaseFolder) -> None:
    case = folder.case
    runner = session.runner(case)
    earlier = folder.note("runner")
    if earlier and earlier["sha256"] != runner.sha256:
        raise DeviceError(
            "The runner has changed since this run began, and one result cannot mix two",
            "Resume with the same ptebench and runner, or start a new run.",
        )
    described = {key: getattr(runner, key) for key in ("sha256", "flavour", "arch", "executorch", "tracer")}
    folder.add_note("runner", described)
    folder.add_note("device", {"name": spec.name, "url": spec.url, **asdict(session.info)})
    with session.monitor.host_work():
        for name, file in case.attachments.items():
            target = folder.attachment(name)
            target.parent.mkdir(exist_ok=True)
            shutil.copyfile(file.path, target)
        model = case.files["model"].path
        program = check_program(model)
        folder.add_note("model", {"backends": list(program.backends)})
        if case.settings.passes != ("timing",) and program.program_size <= MAX_PROGRAM_BYTES:
            with model.open("rb") as stream:
                write_atomically(folder.raw / PROGRAM, stream.read(program.program_size))
