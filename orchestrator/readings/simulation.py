"""Whether a simulator stands in for a case's accelerator."""

from orchestrator import backends
from orchestrator.catalogue.passes import SAME_INPUTS
from orchestrator.plan.model import Case
from orchestrator.runfolder import CaseFolder

OF_OUTPUTS = ("quality", SAME_INPUTS)
# The passes that run there. The timing pass makes only one launch, for its outputs, as SAME_INPUTS.
ON_A_SIMULATOR = ("timing", "trace", *OF_OUTPUTS)


def simulator_on(arch: str, case: Case) -> str | None:
    """Its name."""
    named = (backend.simulator(arch) for backend in backends.of_program(case.job.get("backends")))
    return next(filter(None, named), None)


def simulator_of(folder: CaseFolder) -> str | None:
    if not backends.accelerators(folder.case.job.get("backends")):
        return None
    device = folder.note("device")
    return simulator_on(device.get("arch", ""), folder.case) if device else None
