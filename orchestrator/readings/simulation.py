"""Whether a simulator stands in for a case's accelerator."""

from orchestrator import backends
from orchestrator.catalogue.passes import SAME_INPUTS
from orchestrator.plan.model import Case
from orchestrator.runfolder import CaseFolder

# Those that give outputs or shares. The timing pass then makes one launch for its outputs, as SAME_INPUTS.
ON_A_SIMULATOR = ("timing", "trace", "quality", SAME_INPUTS)


def simulator_on(arch: str, case: Case) -> str | None:
    """Its name."""
    named = (backend.simulator(arch) for backend in backends.of_program(case.job.get("backends")))
    return next(filter(None, named), None)


def simulator_of(folder: CaseFolder) -> str | None:
    if not backends.accelerators(folder.case.job.get("backends")):
        return None
    device = folder.note("device")
    return simulator_on(device.get("arch", ""), folder.case) if device else None
