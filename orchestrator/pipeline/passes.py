"""Each pass's code. It is imported only when it has work, and is handed down to the layers that call it."""

from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.analysis.draft import Analyser
from orchestrator.execute.monitor import DeviceMonitor
from orchestrator.execute.runners import Runners
from orchestrator.execute.session import Session
from orchestrator.execute.worker import Collector, Measurers
from orchestrator.plan.model import Case
from orchestrator.runfolder import RunFolder


@dataclass(frozen=True)
class PassCode:
    collector: Callable[[], Collector]
    analyser: Callable[[], Analyser]


def _timing_collector() -> Collector:
    from orchestrator.passes.timing import collect

    return collect


def _timing_analyser() -> Analyser:
    from orchestrator.analysis.timing import analyse

    return analyse


def _counters_collector() -> Collector:
    from orchestrator.passes.counters import collect

    return collect


def _counters_analyser() -> Analyser:
    from orchestrator.analysis.counters import analyse

    return analyse


def _trace_collector() -> Collector:
    from orchestrator.passes.trace import collect

    return collect


def _trace_analyser() -> Analyser:
    from orchestrator.analysis.profile import analyse

    return analyse


def _memory_collector() -> Collector:
    from orchestrator.passes.memory import collect

    return collect


def _memory_analyser() -> Analyser:
    from orchestrator.analysis.memory import analyse

    return analyse


def _stacks_collector() -> Collector:
    from orchestrator.passes.stacks import collect

    return collect


def _stacks_analyser() -> Analyser:
    from orchestrator.analysis.stacks import analyse

    return analyse


# In the order of analysis: the operator table takes the counts that the counters' analyser leaves.
CODE = {
    "timing": PassCode(_timing_collector, _timing_analyser),
    "counters": PassCode(_counters_collector, _counters_analyser),
    "trace": PassCode(_trace_collector, _trace_analyser),
    "memory": PassCode(_memory_collector, _memory_analyser),
    "stacks": PassCode(_stacks_collector, _stacks_analyser),
}


def _measure_pair(session: Session, base: Case, new: Case) -> None:
    from orchestrator.passes.paired import collect

    collect(session, base, new)


def _measure_on_farm(run: RunFolder, runners: Runners, monitor: DeviceMonitor) -> None:
    from orchestrator.farm.measure import measure_on_farm

    measure_on_farm(run, runners, monitor)


MEASURERS = Measurers(lambda name: CODE[name].collector(), _measure_pair, _measure_on_farm)
ANALYSERS = {name: code.analyser for name, code in CODE.items()}
