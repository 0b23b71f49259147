"""Where the time goes: the operator table, the operators' track and the cost of tracing."""

from device_agents.contract import Json
from device_agents.errors import Problem
from device_agents.host.files import write_atomically
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.trace.accelerators import accelerators, count_only_cycles, drop_times
from orchestrator.analysis.trace.advice import advice
from orchestrator.analysis.trace.facts import Facts
from orchestrator.analysis.trace.limits import add_speedups, roofline, unthreaded
from orchestrator.analysis.trace.modules import by_module, fallback_causes, top_modules
from orchestrator.analysis.trace.notes import caveats
from orchestrator.analysis.trace.recording import Recording, read_recording, read_waits
from orchestrator.analysis.trace.table import abridge, operator_table
from orchestrator.analysis.trace.tally import Tally
from orchestrator.analysis.trace.track import operator_track
from orchestrator.analysis.trace_file import OPERATOR_TRACK
from orchestrator.catalogue.events import parse_event
from orchestrator.catalogue.result.trace import Profile
from orchestrator.catalogue.warnings import Warn
from orchestrator.formats.chrome import encode
from orchestrator.readings.simulation import simulator_of
from orchestrator.readings.trace import ETDUMP, FEWEST_FLOPS, LIMITS_PASS, ONE_THREAD_ETDUMP, traced_turns
from orchestrator.runfolder import Launch
from orchestrator.statistics.intervals import median_interval
from orchestrator.statistics.summaries import median

OPERATORS = "operators.json"
_NO_ROOFLINE = f"it needs a shared XNNPACK, and operators of {FEWEST_FLOPS // 10**6} million FLOPs inside it"
_NO_TRACER = (
    "this runner's ExecuTorch was built without the event tracer; "
    "use the default runner, or build with EXECUTORCH_ENABLE_EVENT_TRACER=ON"
)


def analyse(draft: Draft) -> None:
    draft.result["profile"] = None
    launch = next(iter(draft.folder.launches("trace")), None)
    if launch is None:
        has_tracer = (draft.folder.note("runner") or {}).get("tracer", True)
        return _give_up(draft, "the trace pass did not run" if has_tracer else _NO_TRACER)
    if (launch.path / ETDUMP).exists():
        draft.artifact("etdump", launch.path / ETDUMP)
    if launch.ok and not launch.result["events_per_inference"]:
        return _give_up(draft, _NO_TRACER)
    if not launch.ok:
        _give_up(draft, "the trace pass failed")
        return _salvage_track(draft, launch)

    draft.unmeasured("profile", "its ETDump could not be read")
    recording, facts = read_recording(draft.folder, launch), _facts(draft)
    profile = (_of_cycles if simulator_of(draft.folder) else _of_times)(draft, launch, recording, facts)
    write_atomically(draft.derived("operators", OPERATORS), encode(profile) + "\n")
    draft.result["profile"] = abridge(profile, draft.folder.case.settings.profile_details)
    events = next(iter(facts.counters.values()), {})
    draft.tracks[OPERATOR_TRACK] = operator_track(
        recording, profile["operators"], draft.result["counters"], events
    )
    return None


def _of_cycles(draft: Draft, launch: Launch, recording: Recording, facts: Facts) -> Profile:
    """A simulator's times are the host's, so only its cycles give shares."""
    tally = Tally([recording])
    count_only_cycles(tally)
    profile = operator_table(tally, facts)
    del draft.result["unmeasured"]["profile"]
    _add_modules(profile)
    profile["accelerators"] = accelerators(profile)
    drop_times(profile)
    return profile


def _of_times(draft: Draft, launch: Launch, recording: Recording, facts: Facts) -> Profile:
    tally = Tally([recording], best_only=True)
    # In `ab` the table comes from the traces that its verdicts on layers come from.
    turns = [read_recording(draft.folder, one) for one in traced_turns(draft.folder)]
    shown = Tally(turns, best_only=True) if turns else tally
    profile = operator_table(shown, facts)
    del draft.result["unmeasured"]["profile"]
    if read_waits(launch) is not None:
        _add_lost_time(draft, profile, shown, shown.elapsed_ns if turns else launch.result["traced_ns"])
    if any(backend.options(True) != backend.options(False) for backend in facts.backends):
        draft.unmeasured("trace_overhead", "the backend profiles every inference of the trace pass")
    else:
        profile["overhead_ci95"] = _overhead(draft, launch.result)
    if found := accelerators(profile):
        profile["accelerators"] = found
    headline = None if draft.folder.case.step else draft.result["latency_ms"]["median"]
    profile["notes"] = caveats(
        profile, draft.result["trace_overhead"], headline, launch.result, facts.by_layer
    )
    if facts.by_layer:
        _add_layers(draft, profile, tally, launch)
    return profile


def _give_up(draft: Draft, reason: str) -> None:
    for figure in ("profile", "trace_overhead"):
        draft.unmeasured(figure, reason)


def _add_lost_time(draft: Draft, profile: Profile, tally: Tally, elapsed_ns: list[int]) -> None:
    profile["elapsed_ms"], profile["estimated"] = median(elapsed_ns) / 1e6, tally.is_estimate
    if tally.cores is None:
        profile["lost_ms"] = None
        draft.unmeasured("profile.lost_ms", "this system does not say how long a thread waits for a core")
    else:
        beyond_rows = max(profile["elapsed_ms"] - profile["inference_ms"], 0)
        profile["lost_ms"] = round(beyond_rows, 9) if tally.held_up else 0


def _add_modules(profile: Profile) -> None:
    profile["by_module"] = by_module(profile)
    profile["top_modules"] = top_modules(profile["by_module"], profile["inference_ms"])
    profile["fallback_causes"] = fallback_causes(profile)


def _add_layers(draft: Draft, profile: Profile, tally: Tally, launch: Launch) -> None:
    _add_modules(profile)
    limits = next(iter(draft.folder.launches(LIMITS_PASS)), None)
    profile["roofline"] = roofline(profile, limits.result) if limits and limits.ok else None
    if profile["roofline"] is None:
        reason = (limits.outcome["error"] or "this XNNPACK gave no limits") if limits else _NO_ROOFLINE
        draft.unmeasured("profile.roofline", reason)
    elif "lost_ms" in profile:
        profile["roofline"]["threads"] = launch.result["threads"]
    if (launch.path / ONE_THREAD_ETDUMP).exists():
        add_speedups(profile, tally, Tally([read_recording(draft.folder, launch, ONE_THREAD_ETDUMP)]))
        profile["unthreaded"] = unthreaded(profile)
    draft.advise(advice(profile, draft.folder.case.step))


def _salvage_track(draft: Draft, launch: Launch) -> None:
    """What a failed launch traced shows how far it got."""
    try:
        draft.tracks[OPERATOR_TRACK] = operator_track(read_recording(draft.folder, launch), [], {}, ())
    except Problem:
        return


def _facts(draft: Draft) -> Facts:
    facts = Facts.read(draft.folder)
    facts.counters, facts.inner_counters = draft.operator_counters, draft.inner_counters
    facts.unknown_at_zero = [
        event
        for event, details in draft.result.get("counter_details", {}).items()
        if parse_event(event).is_unknown_at_zero(details["read_cost"])
    ]
    for event in facts.unknown_at_zero:
        if any(row.get(event) == 0 for row in (*facts.counters.values(), *facts.inner_counters.values())):
            reason = "some operators count too little to tell them from reading the counter"
            draft.unmeasured(f"profile.operators.counters.{event}", reason)
    note = facts.note
    if "reason" in note:
        for figure in ("module", "source"):
            draft.unmeasured(f"profile.operators.{figure}", note["reason"])
    if "error" in note:
        draft.warn(
            Warn.ETRECORD_UNUSABLE, f"Operators have no module or source: {note['error']}.", note["remedy"]
        )
    return facts


def _overhead(draft: Draft, result: Json) -> list[float] | None:
    """Sets `trace_overhead`, and returns its interval. Neighbours in time share the machine's drift."""
    pairs = zip(result["traced_ns"], result["untraced_ns"], strict=True)
    ratios = [traced / untraced for traced, untraced in pairs if traced > 0 and untraced > 0]
    if not ratios:
        draft.unmeasured("trace_overhead", "an inference is shorter than one tick of the device's clock")
        return None
    draft.result["trace_overhead"] = median(ratios)
    interval = median_interval(ratios)
    return list(interval) if interval else None
