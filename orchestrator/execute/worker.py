"""Measures one device's cases: their timing in turns, and then the other passes of one after another."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError, Problem, TransportError, UsageError
from device_agents.host.files import write_atomically
from orchestrator.catalogue.passes import PASSES_BY_NAME, SAME_INPUTS
from orchestrator.execute.chunks import settle_chunks
from orchestrator.execute.claim import Claims
from orchestrator.execute.interleaving import groups, take_turns
from orchestrator.execute.monitor import DeviceMonitor
from orchestrator.execute.runners import Runners
from orchestrator.execute.session import Session
from orchestrator.formats.held_precision import precision_of
from orchestrator.formats.pte import check_program, without_weights
from orchestrator.plan.model import Case
from orchestrator.readings.terms import fix_terms
from orchestrator.runfolder import MAX_PROGRAM_BYTES, PROGRAM, CaseFolder, RunFolder

# A case alone, or the two sides of a pair.
Unit = tuple[Case, ...]


# That of an interleaved pass yields after each launch.
Collector = Callable[[Session, Case], Iterator[None] | None]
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
        for group in groups(run, units, spec):
            _Group(session, spec, measurers).measure(group)


def tasks(unit: Unit) -> list[tuple[str, Unit]]:
    """Each pass, with the case that it measures, or with both sides at once."""
    shared = [name for name in unit[0].settings.passes if all(name in case.settings.passes for case in unit)]
    paired = [name for name in shared if len(unit) == 2 and PASSES_BY_NAME[name].paired]
    listed = [(name, unit) for name in (*paired, *[SAME_INPUTS] * (len(unit) == 2))]
    for case in unit:
        for name in (name for name in case.settings.passes if name not in paired):
            steps = [case.at_step(step) for step in case.steps if step in PASSES_BY_NAME[name].steps]
            listed += [(name, (one,)) for one in steps or [case]]
    return listed


class _Group:
    """Units that are measured together. After a case's problem, its other passes still get their turn."""

    def __init__(self, session: Session, spec: DeviceSpec, measurers: Measurers) -> None:
        self._session = session
        self._spec = spec
        self._measurers = measurers
        self._problems: dict[str, Problem] = {}  # each unit's first, by its last case's id

    def measure(self, units: Sequence[Unit]) -> None:
        ready = [unit for unit in units if self._set_up(unit)]
        in_turns = [name for name, one in PASSES_BY_NAME.items() if one.interleaved] if len(ready) > 1 else []
        for name in in_turns:
            taking = (unit for unit in ready if name in unit[0].settings.passes)
            take_turns([self._task(unit, name, unit) for unit in taking], ready[0][0].settings.seed)
        for unit in ready:
            for name, cases in tasks(unit):
                if name not in in_turns:
                    take_turns([self._task(unit, name, cases)])
            self._finish(unit)

    def _set_up(self, unit: Unit) -> bool:
        with self._noting_problems(unit):
            for case in unit:
                _record_setup(self._session, self._spec, self._session.folder(case))
                settle_chunks(self._session, case)
            if len(unit) == 2:
                fix_terms(self._session.folder(unit[1]), self._session.run.plan.pair_count)
            return True
        self._finish(unit)
        return False

    def _task(self, unit: Unit, name: str, cases: Unit) -> Iterator[None]:
        with self._noting_problems(unit):
            if len(cases) == 2:
                self._measurers.of_pair(name)(self._session, *cases)
            elif not _cannot_run(self._session.folder(cases[0])):
                yield from self._measurers.of_pass(name)(self._session, *cases) or ()
        self._session.monitor.step_done()

    def _finish(self, unit: Unit) -> None:
        problem = self._problems.get(unit[-1].id)
        if problem:
            self._session.monitor.phase(f"{unit[-1].label}: {problem.message}")
        for folder in map(self._session.folder, unit):
            if problem:
                folder.add_fault(str(problem))
            else:
                folder.mark_done()

    @contextmanager
    def _noting_problems(self, unit: Unit) -> Iterator[None]:
        try:
            yield
        except TransportError:
            raise
        except Problem as problem:
            self._problems.setdefault(unit[-1].id, problem)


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
        folder.add_note("model", {"backends": list(program.backends), "precision": _precision(model)})
        if case.settings.passes != ("timing",) and program.program_size <= MAX_PROGRAM_BYTES:
            write_atomically(folder.raw / PROGRAM, without_weights(model))


def _precision(model: Path) -> str | None:
    """Not worth a failure: a graph that the runtime takes may be newer than our reader."""
    with suppress(UsageError):
        return precision_of(model)
    return None
