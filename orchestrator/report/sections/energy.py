"""The power behind the energy figure, and where it was read."""

from orchestrator.catalogue.figures import why_unmeasured
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.units import JOULES, WATTS
from orchestrator.report.sections import paragraph

_MOST_RAILS = 4


def section(result: Result, detailed: bool) -> list[str]:
    if not (energy := result.get("energy")):
        return []
    lines = []
    if energy["joules_per_inference"]["median"] is None:
        lines += paragraph(
            f"Energy was not measured: {why_unmeasured(result, 'energy.joules_per_inference')}"
        )
    if energy["source"]:
        lines += paragraph(
            f"Power: {WATTS.show(energy['watts'])} working, {WATTS.show(energy['idle_watts'])} idle. "
            f"Energy is for one {energy['per']}, above idle. "
            f"The source is {energy['meter']}; that leaves out {energy['leaves_out']}."
        )
    rails = [rail for rail in energy["rails"] if rail["counted"] and (rail["joules_per_inference"] or 0) > 0]
    if detailed and len(rails) > 1:
        named = (
            f"{rail['name']} {JOULES.show(rail['joules_per_inference'])}" for rail in rails[:_MOST_RAILS]
        )
        lines += paragraph(f"Largest rails: {', '.join(named)}")
    return lines
