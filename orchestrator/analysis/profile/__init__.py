"""Where the time goes: the operator table, the operators' track and the cost of tracing."""

from device_agents.contract import Json
from device_agents.errors import Problem, UsageError
from device_agents.files import write_atomically
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.profile.notes import caveats
from orchestrator.analysis.profile.recording import Recording
from orchestrator.analysis.profile.table import abridge, operator_table
from orchestrator.analysis.profile.track import operator_track
from orchestrator.analysis.trace_file import OPERATOR_TRACK
from orchestrator.catalogue.result.profile import OperatorDetails
from orchestrator.formats.chrome import encode
from orchestrator.formats.etdump import read_etdump
from orchestrator.readings.program import method_of
from orchestrator.runfolder import Launch
from orchestrator.statistics.intervals import median_interval
from orchestrator.statistics.summaries import median

ETDUMP = "trace.etdump"
OPERATORS = "operators.json"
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
    recording = _read(draft, launch)
    profile = operator_table(recording)
    del draft.result["unmeasured"]["profile"]
    profile["overhead_ci95"] = _overhead(draft, launch.result)
    headline = None if draft.folder.case.step else draft.result["latency_ms"]["median"]
    profile["notes"] = caveats(profile, draft.result["trace_overhead"], headline)
    write_atomically(draft.derived("operators", OPERATORS), encode(profile) + "\n")
    draft.result["profile"] = abridge(profile)
    draft.tracks[OPERATOR_TRACK] = operator_track(recording, profile["operators"], draft.result["counters"])
    return None


def _give_up(draft: Draft, reason: str) -> None:
    for figure in ("profile", "trace_overhead"):
        draft.unmeasured(figure, reason)


def _salvage_track(draft: Draft, launch: Launch) -> None:
    """What a failed launch traced shows how far it got."""
    try:
        draft.tracks[OPERATOR_TRACK] = operator_track(_read(draft, launch), [], {})
    except Problem:
        return


def _read(draft: Draft, launch: Launch) -> Recording:
    try:
        dump, method = read_etdump(launch.path / ETDUMP), method_of(draft.folder)
    except UsageError as error:
        raise Problem(error.message, "Measure this model again.") from error
    return Recording(dump, method, draft.operator_counters, _details(draft))


def _details(draft: Draft) -> dict[int, OperatorDetails]:
    note = draft.folder.note("operator_details")
    if note is None:
        return {}
    if "reason" in note:
        for figure in ("module", "source"):
            draft.unmeasured(f"profile.operators.{figure}", note["reason"])
    if "error" in note:
        draft.warn(
            "etrecord_unusable", f"Operators have no module or source: {note['error']}.", note["remedy"]
        )
    rows: dict[str, OperatorDetails] = note["instructions"]
    return {int(index): {"module": None, "source": None, **row} for index, row in rows.items()}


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
