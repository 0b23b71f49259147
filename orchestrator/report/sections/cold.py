"""The first answer after a cold start, and where its time goes."""

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result import Result
from orchestrator.report.figures import duration, size
from orchestrator.report.sections import paragraph


def section(result: Result, detailed: bool) -> list[str]:
    cold = result.get("cold_start_ms")
    if not (detailed and cold):
        return []
    if cold["median"] is None:
        reason = result["unmeasured"].get("cold_start_ms")
        return paragraph(f"No cold start: {reason}") if reason and result["status"] == "ok" else []
    first = "prompt" if result.get("generation") or result.get("step") else "first inference"
    names = {"starting": "starting", "reading": "reading", "preparing": "preparing", "first_inference": first}
    parts = ", ".join(f"{name} {duration(lookup(cold, key))}" for key, name in names.items())
    read = f"; {size(cold['bytes_read'])} read" if cold.get("bytes_read") else ""
    return paragraph(f"Cold start {duration(cold['median'])}: {parts}{read}")
