"""The stacks pass: the runner's steady loop, under the device's own sampling profiler."""

from device_agents import ownership
from device_agents.contract import Json, Shell
from device_agents.host.files import write_atomically
from device_agents.profilers.access import allow_perf_events
from device_agents.profilers.record import CLOCK_EVENT, RECORDING_FILE, Recorder, recorder_for
from device_agents.profilers.trial import complaint_about, is_installed
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.formats.perf_data import without_stack_data
from orchestrator.passes.operator_details import describe
from orchestrator.passes.steady import steady_spec
from orchestrator.plan.model import Case
from orchestrator.readings.stacks import LAYERS_NOTE, NOTE, share_without_callers
from orchestrator.runfolder import Launch

BUDGET_SECONDS = 2.5
_TOLERATED_LOSS = 0.02
_MARKS_A_SECOND = 400_000
_MOST_MARKS = 4_000_000  # of 8 bytes


def collect(session: Session, case: Case) -> None:
    info, folder = session.info, session.folder(case)
    threads = case.settings.threads or len(info.cpus) or 1
    recorder, deep = recorder_for(info, threads), recorder_for(info, threads, deep=True)
    allow_perf_events(session.shell, info)
    choice = folder.note(NOTE) or _choose_event(session.shell, recorder)
    folder.add_note(NOTE, choice)
    if choice["event"] is None:
        return
    # Some boards and virtual machines accept cycles, and then never interrupt for a sample.
    for index, event in enumerate(dict.fromkeys((choice["event"], CLOCK_EVENT))):
        launch = _record(session, case, index, recorder, event)
        if not launch.ok:
            return
        if (lost := share_without_callers(launch, recorder.program)) is not None:
            # A kernel with large buffers on its stack pushes its callers out of the part that is copied.
            if lost > _TOLERATED_LOSS and deep != recorder:
                _record(session, case, index + 1, deep, event)
            return


def _record(session: Session, case: Case, index: int, recorder: Recorder, event: str) -> Launch:
    spec = steady_spec(case.settings, BUDGET_SECONDS)
    room = min(int(_MARKS_A_SECOND * max(spec["budget_s"], BUDGET_SECONDS)), _MOST_MARKS)
    request = LaunchRequest(
        case,
        "stacks",
        index,
        {**spec, "operator_marks": room},
        prefix=recorder.prefix(event),
        prefix_is_parent=recorder.must_be_parent,
        after=recorder.dump_script,
    )
    launch = session.launch(request)
    if (recording := launch.path / RECORDING_FILE).exists():
        with session.monitor.host_work():
            try:
                write_atomically(recording, without_stack_data(recording.read_bytes()))
            except ValueError:
                ownership.remove(recording, inside=launch.path)
    if launch.ok and (marks := launch.result["steady"].get("marks")):
        with session.monitor.host_work():
            session.folder(case).add_note(
                LAYERS_NOTE, describe(case, {"xnnpack_calls": marks["calls"]})["inner"]
            )
    return launch


def _choose_event(shell: Shell | None, recorder: Recorder) -> Json:
    choice = {"tool": recorder.program, "installed": False, "event": None, "complaint": None}
    if shell is None or not is_installed(shell, recorder.program):
        return choice
    for event in (recorder.cycles_event, CLOCK_EVENT):
        complaint = complaint_about(shell, recorder.prefix(event))
        if complaint is None:
            return {**choice, "installed": True, "event": event}
    return {**choice, "installed": True, "complaint": complaint}
