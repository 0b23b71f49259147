"""Finds each pass's code by its name. It is imported only when it has work, and is handed down the layers."""

from collections.abc import Collection, Iterator
from functools import partial
from importlib import import_module
from typing import Any

from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.execute.interleaving import take_turns
from orchestrator.execute.monitor import DeviceMonitor
from orchestrator.execute.runners import Runners
from orchestrator.execute.session import Session
from orchestrator.execute.worker import Measurers
from orchestrator.plan.model import Case
from orchestrator.readings.simulation import OF_OUTPUTS, ON_A_SIMULATOR, simulator_on
from orchestrator.report.sections import Section
from orchestrator.runfolder import RunFolder

# The order of analysis and of the summary: the operator table takes what the counters' analyser leaves.
_ORDER = tuple(dict.fromkeys(("generate", "timing", "cold", "counters", *PASSES_BY_NAME)))


def _code(package: str, function: str, name: str) -> Any:
    return getattr(import_module(f"orchestrator.{package}.{name}"), function)


def _measure_on_farm(run: RunFolder, runners: Runners, monitor: DeviceMonitor) -> None:
    from orchestrator.farm.measure import measure_on_farm

    measure_on_farm(run, runners, monitor)


def _collect(name: str, session: Session, case: Case) -> Iterator[None]:
    if name in ON_A_SIMULATOR or not simulator_on(session.info.arch, case):
        yield from _code("passes", "collect", name)(session, case) or ()


def _collect_pair(name: str, session: Session, *cases: Case) -> None:
    """A simulator has no times to pair, so then each side is measured alone, as far as it can be."""
    if name in OF_OUTPUTS or not any(simulator_on(session.info.arch, case) for case in cases):
        _code("passes", "collect_pair", name)(session, *cases)
    else:
        take_turns([_collect(name, session, case) for case in cases])


MEASURERS = Measurers(
    lambda name: partial(_collect, name), lambda name: partial(_collect_pair, name), _measure_on_farm
)
ANALYSERS = {name: partial(_code, "analysis", "analyse", name) for name in _ORDER}


def sections(passes: Collection[str]) -> list[Section]:
    told = (name for name in _ORDER if name in passes and PASSES_BY_NAME[name].has_section)
    return [_code("report.sections", "section", name) for name in told]
