"""Words figures. Shared by every format."""

from orchestrator.catalogue.metrics import Metric
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.units import BYTES, COUNT, MILLISECONDS, NOT_MEASURED
from orchestrator.catalogue.wording import capital

duration, size, quantity = MILLISECONDS.show, BYTES.show, COUNT.show


def percent(share: float | None) -> str:
    return NOT_MEASURED if share is None else f"{share * 100:.1f}%"


def heading(metric: Metric) -> str:
    return metric.heading or capital(metric.title)


def backend(result: Result) -> str:
    """As the suite names it, else as the program does: `xnnpack`, `coreml+xnnpack` or `portable`."""
    if named := result["variant"].get("backend"):
        return named
    if result["backends"] is None:
        return "unknown"
    return "+".join(sorted(name.removesuffix("Backend").lower() for name in result["backends"])) or "portable"
