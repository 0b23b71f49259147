"""Each pass's code. It is imported only when it has work, and is handed down to the layers that call it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from orchestrator.analysis.draft import Analyser
from orchestrator.execute.monitor import DeviceMonitor
from orchestrator.execute.runners import Runners
from orchestrator.execute.worker import Collector, Measurers, PairCollector
from orchestrator.report.sections import Section
from orchestrator.runfolder import RunFolder


@dataclass(frozen=True)
class PassCode:
    collector: Callable[[], Collector]
    analyser: Callable[[], Analyser]
    section: Callable[[], Section] | None = None
    pair_collector: Callable[[], PairCollector] | None = None


def _timing_collector() -> Collector:
    from orchestrator.passes.timing import collect

    return collect


def _timing_analyser() -> Analyser:
    from orchestrator.analysis.timing import analyse

    return analyse


def _timing_section() -> Section:
    from orchestrator.report.sections.timing import section

    return section


def _timing_pair_collector() -> PairCollector:
    from orchestrator.passes.paired import collect

    return collect


def _generate_collector() -> Collector:
    from orchestrator.passes.generate import collect

    return collect


def _generate_analyser() -> Analyser:
    from orchestrator.analysis.generation import analyse

    return analyse


def _generate_section() -> Section:
    from orchestrator.report.sections.generate import section

    return section


def _generate_pair_collector() -> PairCollector:
    from orchestrator.passes.generate import collect_pair

    return collect_pair


def _counters_collector() -> Collector:
    from orchestrator.passes.counters import collect

    return collect


def _counters_analyser() -> Analyser:
    from orchestrator.analysis.counters import analyse

    return analyse


def _counters_section() -> Section:
    from orchestrator.report.sections.counters import section

    return section


def _trace_collector() -> Collector:
    from orchestrator.passes.trace import collect

    return collect


def _trace_analyser() -> Analyser:
    from orchestrator.analysis.profile import analyse

    return analyse


def _trace_section() -> Section:
    from orchestrator.report.sections.trace import section

    return section


def _memory_collector() -> Collector:
    from orchestrator.passes.memory import collect

    return collect


def _memory_analyser() -> Analyser:
    from orchestrator.analysis.memory import analyse

    return analyse


def _memory_section() -> Section:
    from orchestrator.report.sections.memory import section

    return section


def _stacks_collector() -> Collector:
    from orchestrator.passes.stacks import collect

    return collect


def _stacks_analyser() -> Analyser:
    from orchestrator.analysis.stacks import analyse

    return analyse


def _energy_collector() -> Collector:
    from orchestrator.passes.energy import collect

    return collect


def _energy_analyser() -> Analyser:
    from orchestrator.analysis.energy import analyse

    return analyse


def _energy_section() -> Section:
    from orchestrator.report.sections.energy import section

    return section


def _energy_pair_collector() -> PairCollector:
    from orchestrator.passes.energy import collect_pair

    return collect_pair


def _sustained_collector() -> Collector:
    from orchestrator.passes.sustained import collect

    return collect


def _sustained_analyser() -> Analyser:
    from orchestrator.analysis.sustained import analyse

    return analyse


def _sustained_section() -> Section:
    from orchestrator.report.sections.sustained import section

    return section


# In the order of analysis and of the summary: the operator table takes what the counters' analyser leaves.
CODE = {
    "generate": PassCode(
        _generate_collector, _generate_analyser, _generate_section, _generate_pair_collector
    ),
    "timing": PassCode(_timing_collector, _timing_analyser, _timing_section, _timing_pair_collector),
    "counters": PassCode(_counters_collector, _counters_analyser, _counters_section),
    "trace": PassCode(_trace_collector, _trace_analyser, _trace_section),
    "memory": PassCode(_memory_collector, _memory_analyser, _memory_section),
    "stacks": PassCode(_stacks_collector, _stacks_analyser),
    "energy": PassCode(_energy_collector, _energy_analyser, _energy_section, _energy_pair_collector),
    "sustained": PassCode(_sustained_collector, _sustained_analyser, _sustained_section),
}


def _pair_collector(name: str) -> PairCollector:
    load = CODE[name].pair_collector
    assert load is not None, "the catalogue calls this pass paired"
    return load()


def _measure_on_farm(run: RunFolder, runners: Runners, monitor: DeviceMonitor) -> None:
    from orchestrator.farm.measure import measure_on_farm

    measure_on_farm(run, runners, monitor)


MEASURERS = Measurers(lambda name: CODE[name].collector(), _pair_collector, _measure_on_farm)
ANALYSERS = {name: code.analyser for name, code in CODE.items()}


def sections(passes: Collection[str]) -> list[Section]:
    return [code.section() for name, code in CODE.items() if code.section and name in passes]
