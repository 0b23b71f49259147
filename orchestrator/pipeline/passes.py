"""Finds each pass's code by its name. It is imported only when it has work, and is handed down the layers."""

from collections.abc import Collection
from functools import partial
from importlib import import_module
from typing import Any

from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.execute.monitor import DeviceMonitor
from orchestrator.execute.runners import Runners
from orchestrator.execute.worker import Measurers
from orchestrator.report.sections import Section
from orchestrator.runfolder import RunFolder

# The order of analysis and of the summary: the operator table takes what the counters' analyser leaves.
_ORDER = tuple(dict.fromkeys(("generate", "timing", "cold", "counters", *PASSES_BY_NAME)))


def _code(package: str, function: str, name: str) -> Any:
    return getattr(import_module(f"orchestrator.{package}.{name}"), function)


def _measure_on_farm(run: RunFolder, runners: Runners, monitor: DeviceMonitor) -> None:
    from orchestrator.farm.measure import measure_on_farm

    measure_on_farm(run, runners, monitor)


MEASURERS = Measurers(
    partial(_code, "passes", "collect"), partial(_code, "passes", "collect_pair"), _measure_on_farm
)
ANALYSERS = {name: partial(_code, "analysis", "analyse", name) for name in _ORDER}


def sections(passes: Collection[str]) -> list[Section]:
    told = (name for name in _ORDER if name in passes and PASSES_BY_NAME[name].has_section)
    return [_code("report.sections", "section", name) for name in told]
