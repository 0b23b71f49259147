"""Fills `memory` in a result, and writes the memory artifacts."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Final, cast

from device_agents.contract import Json
from device_agents.host.files import write_atomically
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.memory import peaks, plan, views
from orchestrator.analysis.memory.advice import advise_mapping
from orchestrator.analysis.memory.lifetimes import PlannedTensor, planned_tensors
from orchestrator.analysis.memory.recording import Recording, read_recording
from orchestrator.analysis.memory.timeline import MemoryTimeline
from orchestrator.catalogue.result.memory import PeakName, Peaks
from orchestrator.catalogue.warnings import Warn
from orchestrator.plan.apps import load_mode_of
from orchestrator.readings.program import method_of
from orchestrator.readings.weights import WEIGHTS_NOTE, Weights
from orchestrator.runfolder import CaseFolder, Launch

ETDUMP_FILE = "memory.etdump"
_PEAKS: dict[PeakName, str] = {
    "peak_heap_bytes": "this system does not report its heap",
    "peak_rss_bytes": "this system does not report resident memory",
    "peak_anonymous_bytes": "this system does not report resident memory",
    "peak_mapped_bytes": "this system does not count mapped files",
}
_FEWEST_GROWTH_STEPS = 3


def analyse(draft: Draft) -> None:
    folder, memory = draft.folder, draft.result["memory"]
    method = method_of(folder)
    tensors = planned_tensors(method) if method else []
    memory["load_mode"] = load_mode_of(folder.case)
    if method:
        memory["planned_bytes"] = method.planned_bytes
        memory["arenas"] = plan.describe_arenas(method, tensors)
        plan.write_plan_trace(draft.derived("memory_plan", "memory_plan.json"), method, tensors)
    if not (launch := _launch(folder)):
        return

    reported = launch.result["memory"]
    memory["planned_bytes"] = sum(size for _, size in reported["arenas"])
    _report_peaks(draft, reported)
    weights = _weights(folder)
    recording = read_recording(launch.path, reported, method, tensors, weights)
    _report_log(draft, reported, recording)
    _explain_peaks(draft, launch, recording)
    if memory["load_mode"] == "read":
        draft.advise(advise_mapping(memory, weights["tables"] if weights else ()))
    _report_growth(draft, reported, recording)
    _write_artifacts(draft, launch, recording, tensors)


def read_timeline(folder: CaseFolder) -> MemoryTimeline | None:
    """None unless the case has a finished memory pass."""
    folder = replace(folder, case=folder.case.profiled)
    if not (launch := _launch(folder)):
        return None
    method, reported = method_of(folder), launch.result["memory"]
    tensors = planned_tensors(method) if method else []
    recording = read_recording(launch.path, reported, method, tensors, _weights(folder))
    return MemoryTimeline(recording, _dropped(reported))


def _launch(folder: CaseFolder) -> Launch | None:
    return next((launch for launch in folder.launches("memory") if launch.ok), None)


def _weights(folder: CaseFolder) -> Weights | None:
    return cast(Weights | None, folder.note(WEIGHTS_NOTE, *Weights.__required_keys__))


def _dropped(reported: Json) -> int:
    return int(reported["events"] - reported["stored_events"])


def _report_peaks(draft: Draft, reported: Json) -> None:
    memory = draft.result["memory"]
    memory["load"], memory["inference"] = (
        cast(Peaks, {figure: reported[part][figure] for figure in _PEAKS}) for part in ("load", "inference")
    )
    if "steady" in reported:
        memory["steady"] = cast(Peaks, {figure: reported["steady"][figure] for figure in _PEAKS})
    for figure, reason in _PEAKS.items():
        both = [reported[part][figure] for part in ("load", "inference")]
        memory[figure] = None if None in both else max(both)
        if memory[figure] is None:
            for prefix in ("memory", "memory.load", "memory.inference", "memory.steady"):
                draft.unmeasured(f"{prefix}.{figure}", reason)
    memory["baseline_rss_bytes"], memory["heap_exact"] = reported["baseline_rss_bytes"], reported["watched"]
    if reported["baseline_rss_bytes"] is None:
        draft.unmeasured("memory.baseline_rss_bytes", _PEAKS["peak_rss_bytes"])
    if not reported["watched"] and not reported["tracer"]:
        # Between the few samples that are left, the heap could have been any size.
        reason = (
            "this runner can neither watch allocations nor, without the event tracer, sample at operators"
        )
        memory["peak_heap_bytes"] = None
        memory["load"]["peak_heap_bytes"] = memory["inference"]["peak_heap_bytes"] = None
        if "steady" in memory:
            memory["steady"]["peak_heap_bytes"] = None
        for prefix in ("", ".steady", ".load", ".inference"):
            draft.unmeasured(f"memory{prefix}.peak_heap_bytes", reason)


def _report_log(draft: Draft, reported: Json, recording: Recording) -> None:
    dropped = _dropped(reported)
    memory = draft.result["memory"]
    memory["events"], memory["dropped_events"] = len(recording.rows), dropped
    if not reported["tracer"]:
        draft.unmeasured(
            "memory.operators", "the runner has no event tracer, so calls and tensors have no times"
        )
    if not dropped:
        return
    events = reported["events"]
    consequence = f"The timeline lacks the last {dropped:,} of {events:,} events; the peaks still hold."
    if reported["write_failed"]:
        cause, remedy = "The device could not store the memory log.", "Free some storage on the device."
    else:
        cause, remedy = (
            "The memory event buffer was full.",
            f"Raise --memory-events to {2 * events}.",
        )
    draft.warn(Warn.MEMORY_EVENTS_DROPPED, f"{cause} {consequence}", remedy)


def _explain_peaks(draft: Draft, launch: Launch, recording: Recording) -> None:
    memory, reported = draft.result["memory"], launch.result["memory"]
    too_late = "the event buffer was full before the peak"
    memory["heap_peak"] = memory["rss_peak"] = None

    if memory["peak_heap_bytes"] is None:
        draft.unmeasured("memory.heap_peak", draft.result["unmeasured"]["memory.peak_heap_bytes"])
    else:
        heap_peak = peaks.explain_heap_peak(recording)
        if _dropped(reported) and heap_peak["bytes"] < memory["peak_heap_bytes"]:
            draft.unmeasured("memory.heap_peak", too_late)
        else:
            memory["heap_peak"] = heap_peak

    position = reported["census_event"]
    baseline, peak = memory["baseline_rss_bytes"], memory["peak_rss_bytes"]
    if not reported["watched"]:
        draft.unmeasured("memory.rss_peak", "this runner cannot watch allocations, and only samples the heap")
    elif position is None or baseline is None or peak is None:
        draft.unmeasured("memory.rss_peak", "this system does not tell which pages are resident")
    elif position > reported["stored_events"]:
        draft.unmeasured("memory.rss_peak", too_late)
    else:
        memory["rss_peak"] = peaks.explain_rss_peak(recording, launch.path, position, baseline, peak)


def _report_growth(draft: Draft, reported: Json, recording: Recording) -> None:
    # The first inference sets things up, and so may the second.
    steps = [after - before for before, after in pairwise(reported["heap_after_inference"][1:])]
    memory = draft.result["memory"]
    figure: Final = "heap_growth_per_inference_bytes"
    if len(steps) < _FEWEST_GROWTH_STEPS:
        memory[figure] = None
        draft.unmeasured(f"memory.{figure}", "the heap was read after too few inferences")
        return
    memory[figure] = round(sum(steps) / len(steps))
    if min(steps) > 0:
        owner = peaks.leak_owner(recording.blocks)
        draft.warn(
            Warn.HEAP_GROWS,
            f"The heap grew with every inference, by {memory[figure]:,} bytes on average"
            + (f"; most of it was allocated by {owner}." if owner else "."),
            "Look for a leak or an unbounded cache there: a longer run will have a higher peak.",
        )


def _write_artifacts(
    draft: Draft, launch: Launch, recording: Recording, tensors: Sequence[PlannedTensor]
) -> None:
    timeline = MemoryTimeline(recording, draft.result["memory"]["dropped_events"])
    timeline.export_summed(draft.derived("memory_timeline", "memory_timeline.json"))
    timeline.export_raw(draft.derived("memory_timeline_raw", "memory_timeline.raw.json.gz"))
    write_atomically(
        draft.derived("memory_chart", "memory_chart.json"), json.dumps(views.chart(recording, tensors))
    )
    draft.tracks["Memory pass"] = views.trace_events(recording)
    if (etdump := launch.path / ETDUMP_FILE).exists():
        draft.artifact("memory_etdump", etdump)
        if "etdump" not in draft.result["artifacts"]:
            draft.artifact("etdump", etdump)
