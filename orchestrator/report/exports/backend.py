"""The backend's name, by which other tools tell a model's builds apart."""

from device_agents.errors import UsageError
from orchestrator.formats.pte import read_program
from orchestrator.runfolder import CaseFolder


def backend_of(folder: CaseFolder) -> str:
    """As the suite names it, else as the program does: `xnnpack`, `coreml+xnnpack` or `portable`."""
    if named := folder.case.variant.get("backend"):
        return named
    try:
        program = read_program(folder.program) if folder.program else None
    except UsageError:
        program = None
    if program is None:
        return "unknown"
    methods = program.methods.values()
    names = {step.name for method in methods for step in method.instructions if step.kind == "delegate"}
    return "+".join(sorted(name.removesuffix("Backend").lower() for name in names)) or "portable"
