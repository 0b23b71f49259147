"""The spread of the latency."""

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result import Result
from orchestrator.report.figures import duration
from orchestrator.report.sections import paragraph


def section(result: Result, detailed: bool) -> list[str]:
    if not detailed or result["latency_ms"]["median"] is None:
        return []
    tail = ", ".join(
        f"{name} {duration(lookup(result, f'latency_ms.{name}'))}" for name in ("min", "p90", "p99")
    )
    call = " of one call" if result.get("generation") else ""
    return paragraph(
        f"Latency{call}: {tail}; first inference {duration(result['first_inference_ms']['median'])}"
    )
