"""What a result's backends mean for its figures: their caveats, and all that a simulator cannot give."""

from orchestrator import backends
from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.metrics import METRICS
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.warnings import Doubt, entry_of
from orchestrator.readings.program import method_of
from orchestrator.readings.simulation import ON_A_SIMULATOR, simulator_of


def passes_with_figures(draft: Draft) -> tuple[str, ...]:
    passes = draft.folder.case.settings.passes
    if not simulator_of(draft.folder):
        return passes
    return tuple(name for name in passes if name in ON_A_SIMULATOR and name != "timing")


def analyse(draft: Draft) -> None:
    folder, result = draft.folder, draft.result
    timed = [one.result for name in ("timing", "generate") for one in folder.launches(name) if one.ok]
    for backend in backends.of_program(result["backends"]):
        backend.qualify(result, timed)
    simulator = simulator_of(folder)
    result["simulated"] = simulator is not None
    for processor in dict.fromkeys(one.processor for one in backends.accelerators(result["backends"])):
        if simulator:
            _explain_simulation(draft, simulator, processor)
        elif "memory" in folder.case.settings.passes:
            result["caveats"].append(
                f"The {processor}'s own memory is not in the memory figures, which are those of the process."
            )


def _explain_simulation(draft: Draft, simulator: str, processor: str) -> None:
    result = draft.result
    result["caveats"].append(
        f"{simulator} stood in for the {processor}. Outputs, quality, size and fallbacks can be compared "
        f"with other results'. Times and memory cannot, so there are none, and the {processor}'s own memory "
        "is in no figure. Its cycles are rough: read them as shares."
    )
    # The state of the host concerns only times.
    result["warnings"] = [one for one in result["warnings"] if entry_of(one["code"]).doubt is not Doubt.TIMES]
    if method := method_of(draft.folder):
        result["memory"]["planned_bytes"] = method.planned_bytes
    absent = [one for one in PASSES_BY_NAME.values() if one.name not in passes_with_figures(draft)]
    figures = [figure for one in absent for figure in one.figures if figure != "memory"]
    figures += [
        path
        for metric in METRICS
        for name, path in metric.paths.items()
        if metric.rests_on in (Doubt.TIMES, Doubt.MEMORY) and name in result["settings"]["passes"]
    ]
    for figure in (*figures, "trace_overhead", "profile.inference_ms"):
        draft.unmeasured(figure, f"it ran on {simulator}, and only a real {processor} gives that")
