"""Writes the stacks pass's derived files, and its part of the result."""

from collections import Counter

from device_agents.contract import Json
from device_agents.errors import Problem
from device_agents.host.files import write_atomically
from device_agents.profilers.record import RECORDING_FILE
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.stacks.flame_graph import flame_graph
from orchestrator.analysis.stacks.folding import Stack, fold, folded_text
from orchestrator.analysis.stacks.lost_callers import LOST, lost_share, mark_lost
from orchestrator.analysis.stacks.operators import named_samples
from orchestrator.catalogue.result.trace import HotFunction, Stacks
from orchestrator.catalogue.warnings import Warn
from orchestrator.readings.stacks import LAYERS_NOTE, NOTE, steady_samples

FEWEST_SAMPLES = 100
TOP_FUNCTIONS = 20


def analyse(draft: Draft) -> None:
    folder = draft.folder
    draft.result["stacks"] = None
    choice, launches = folder.note(NOTE), folder.launches("stacks")
    if choice and choice["event"] is None:
        _report_gap(draft, _why_no_recorder(choice, (folder.note("device") or {}).get("platform")))
        return
    if launches and (launches[-1].path / RECORDING_FILE).exists():
        draft.artifact("stack_recording", launches[-1].path / RECORDING_FILE)
    if not (choice and launches and launches[-1].ok):
        draft.unmeasured("stacks", "the stacks pass did not finish")
        return

    launch, tool = launches[-1], choice["tool"]
    first = next(steady_samples(launch, tool), None)
    if first is None:
        reason = f"{tool} took no sample during steady inference"
        _report_gap(draft, Problem(reason, "See runner.log in the folder of the stacks pass."))
        return
    samples = named_samples(launch, tool, folder.note(LAYERS_NOTE) or {})
    stacks = mark_lost(fold(samples, launch.result["pid"]))
    summary: Stacks = {
        "tool": tool,
        "event": first.event.partition(":")[0],  # perf may fall back to a clock by itself
        "samples": stacks.total(),
        "inferences": launch.result["steady"]["inferences"],
        "top": _top_functions(stacks),
        "lost_callers_share": lost_share(stacks),
    }
    draft.result["stacks"] = summary
    _write_files(draft, stacks, summary)
    if stacks.total() < FEWEST_SAMPLES:
        draft.warn(
            Warn.FEW_SAMPLES, f"The flame graph rests on {stacks.total()} samples", "Raise --time-budget."
        )


def _why_no_recorder(choice: Json, platform: str | None) -> Problem:
    tool = choice["tool"]
    if platform in ("macos", "ios"):
        return Problem("stacks are sampled only on Android and Linux", "Use Instruments' Time Profiler.")
    if not choice["installed"]:
        packages = "Install linux-perf (Debian) or linux-tools-generic (Ubuntu) there."
        return Problem(
            f"the device has no {tool}", packages if tool == "perf" else "Put it on the shell's PATH."
        )
    setting = (
        "sudo sysctl kernel.perf_event_paranoid=2" if tool == "perf" else "setprop security.perf_harden 0"
    )
    return Problem(
        f"{tool} cannot record ({choice['complaint']})", f"If it lacks permission, run `{setting}`."
    )


def _report_gap(draft: Draft, gap: Problem) -> None:
    draft.unmeasured("stacks", str(gap))
    draft.warn(Warn.STACKS_UNAVAILABLE, f"No call stacks: {gap.message}", gap.remedy)


def _top_functions(stacks: Counter[Stack]) -> list[HotFunction]:
    innermost: Counter[str] = Counter()
    for stack, samples in stacks.items():
        innermost[stack[-1]] += samples
    total = innermost.total()
    return [
        {"function": name, "self_share": samples / total}
        for name, samples in innermost.most_common(TOP_FUNCTIONS)
    ]


def _write_files(draft: Draft, stacks: Counter[Stack], summary: Stacks) -> None:
    folder = draft.folder
    title = f"{folder.case.label} on {folder.case.device}"
    unit = f"{folder.case.step} steps" if folder.case.step else "inferences"
    note = (
        f"{summary['samples']:,} samples of {summary['event']} in user space, over {summary['inferences']:,} "
        f"steady {unit}. A name in brackets is a library's code without a symbol."
    )
    if lost := summary["lost_callers_share"]:
        note += f" {lost:.1%} of the samples are under {LOST}."
    for artifact, name, content in (
        ("stacks", "stacks.folded", folded_text(stacks)),
        ("flame_graph", "flame_graph.svg", flame_graph(stacks, title, note)),
    ):
        write_atomically(draft.derived(artifact, name), content)
