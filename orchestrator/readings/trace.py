"""What the trace pass leaves in a run folder."""

from orchestrator.runfolder import CaseFolder, Launch

ETDUMP = "trace.etdump"
ONE_THREAD_ETDUMP = "one_thread.etdump"
WAITS_SUFFIX = ".waits.json"  # after an ETDump's name: what the scheduler gave the threads meanwhile
DETAILS_NOTE = "operator_details"
# These launches are not the trace pass itself, so their failure fails no result.
LIMITS_PASS = "limits"
TURNS_PASS = "traced_turns"
FEWEST_FLOPS = 20_000_000  # a smaller model's time is calls and not arithmetic, so it gets no roofline


def traced_turns(folder: CaseFolder) -> list[Launch]:
    """Sides that share an accelerator alternate launches of the trace pass instead."""
    finished = (launch for launch in folder.launches(TURNS_PASS) if launch.ok)
    return [launch for launch in finished if launch.result.get("traced") or launch.result.get("traced_ns")]
