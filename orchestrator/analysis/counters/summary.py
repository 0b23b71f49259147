"""Puts each event's figure, or the reason for its absence, into the result."""

from collections.abc import Mapping

from device_agents.contract import Json
from orchestrator.analysis.counters.ratios import derive, ratio_events
from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.events import CLOCKS, DEFAULT_EVENTS, Event, parse_event
from orchestrator.catalogue.result.trace import CounterDetails
from orchestrator.catalogue.warnings import Warn
from orchestrator.readings.counts import Count, Figure, Gap
from orchestrator.readings.runner_counts import CHEAPER_READS, runner_figure
from orchestrator.readings.simpleperf_counts import FIRST_INDEX, NOTE, simpleperf_figure
from orchestrator.runfolder import CaseFolder, Launch

MOST_LOADING_SHARE = 0.5


def analyse(draft: Draft) -> None:
    folder = draft.folder
    device = folder.note("device", "arch", "platform")
    if device is None:
        return
    launches = [launch for launch in folder.launches("counters") if launch.ok]
    events = {name: parse_event(name) for name in folder.case.settings.counters or DEFAULT_EVENTS}
    figures = {name: _figure(folder, launches, device, event) for name, event in events.items()}
    counts = {name: figure for name, figure in figures.items() if isinstance(figure, Count)}
    gaps = {name: figure for name, figure in figures.items() if isinstance(figure, Gap)}

    values = {name: counts[name].per_inference if name in counts else None for name in events}
    ratios = derive(values)
    draft.result["counters"] = {"instructions": None, **values, **ratios}
    draft.result["counter_details"] = {name: _details(events[name], count) for name, count in counts.items()}
    _explain_gaps(draft, gaps)
    for ratio, (dividend, divisor) in ratio_events(tuple(values)).items():
        if ratios[ratio] is None:
            cause = gaps.get(dividend) or gaps.get(divisor) or f"its divisor, {divisor}, counted 0"
            draft.unmeasured(f"counters.{ratio}", str(cause))
    _warn_of_overhead(draft, {name: count for name, count in counts.items() if not events[name].is_rare})
    _share_operators(draft, counts)


def _figure(folder: CaseFolder, launches: list[Launch], device: Json, event: Event) -> Figure:
    if not event.suits(device["arch"]):
        return Gap(
            f"it is an Arm event, and the device is {device['arch']}", "Use perf's general names.", True
        )
    under_simpleperf = [launch for launch in launches if launch.outcome["index"] >= FIRST_INDEX]
    in_runner = [launch for launch in launches if launch not in under_simpleperf]
    figure = next(
        filter(None, (runner_figure(launch, event, device["platform"]) for launch in in_runner)), None
    )
    if not isinstance(figure, Count) and (abilities := folder.note(NOTE)):
        fallback = simpleperf_figure(under_simpleperf, abilities, event)
        if figure is None or isinstance(fallback, Count):
            return fallback
    return figure or Gap("the counters pass ended before it came to this event", "See the result's error.")


def _details(event: Event, count: Count) -> CounterDetails:
    can_split = count.source in ("perf_event", "simpleperf") and event.base not in CLOCKS
    modes = event.modes if can_split else "uk"
    return {
        "source": count.source,
        "scope": {"u": "user", "k": "kernel", "uk": "user+kernel"}[modes],
        "unit": "ns" if event.base in CLOCKS else "count",
        "counted_as": count.counted_as,
        "launch": count.launch,
        "inferences": count.inferences,
        "read_cost": count.read_cost,
        "operators_sum": sum(count.operators.values()) if count.operators else None,
    }


def _explain_gaps(draft: Draft, gaps: Mapping[str, Gap]) -> None:
    """That a device lacks an event which nobody asked for by name is no cause for a warning."""
    asked = draft.folder.case.settings.counters
    if asked and "instructions" not in asked:
        draft.unmeasured("counters.instructions", "it was not among the events of --counters")
    names_by_gap: dict[Gap, list[str]] = {}
    for name, gap in gaps.items():
        draft.unmeasured(f"counters.{name}", str(gap))
        if draft.result["status"] == "ok" and (asked or not gap.lacking):
            names_by_gap.setdefault(gap, []).append(name)
    for gap, names in names_by_gap.items():
        draft.warn(Warn.COUNTER_UNAVAILABLE, f"No count of {', '.join(names)}: {gap.reason}", gap.remedy)


def _warn_of_overhead(draft: Draft, counts: Mapping[str, Count]) -> None:
    if swamped := [name for name, count in counts.items() if (count.loading_share or 0) > MOST_LOADING_SHARE]:
        message = f"Loading outweighed the inferences in simpleperf's count of {', '.join(swamped)}"
        draft.warn(Warn.COUNTER_IMPRECISE, message, "Raise --time-budget.")
    if slight := [name for name, count in counts.items() if (count.read_cost or 0) > count.per_inference]:
        message = f"Reading the counter outweighed an inference in the count of {', '.join(slight)}"
        draft.warn(Warn.COUNTER_IMPRECISE, message, CHEAPER_READS)


def _share_operators(draft: Draft, counts: Mapping[str, Count]) -> None:
    by_event = {name: count.operators for name, count in counts.items() if count.operators}
    if by_event:
        instructions = {instruction for operators in by_event.values() for instruction in operators}
        draft.operator_counters = {
            instruction: {name: operators.get(instruction) for name, operators in by_event.items()}
            for instruction in instructions
        }
        for name, count in counts.items():
            for operator, value in count.inner_operators.items():
                draft.inner_counters.setdefault(operator, {})[name] = value
    elif counts:
        draft.unmeasured(
            "profile.operators.counters",
            "only the runner's own counters, in a build with the event tracer, can be read per operator",
        )
