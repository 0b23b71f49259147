"""Words figures. Shared by every format."""

from orchestrator.catalogue.metrics import Metric
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.units import BYTES, COUNT, MILLISECONDS, NOT_MEASURED

duration, size, quantity = MILLISECONDS.show, BYTES.show, COUNT.show


def change(ratio: float | None) -> str:
    return NOT_MEASURED if ratio is None else f"{(ratio - 1) * 100:+.1f}%"


def change_range(bounds: list[float] | None) -> str:
    if not bounds:
        return NOT_MEASURED
    return f"{change(bounds[0])} to {change(bounds[1])}"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def percent(share: float | None) -> str:
    return NOT_MEASURED if share is None else f"{share * 100:.1f}%"


def heading(metric: Metric) -> str:
    return metric.heading or capital(metric.title)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def name_of(result: Result) -> str:
    return f"{result['label']} on {result['device']}"


def words(identifier: str) -> str:
    return identifier.replace("_", " ")


def sentence(text: str) -> str:
    return capital(text) + ("" if text.endswith((".", "?", "!")) else ".")


def backend(result: Result) -> str:
    """As the suite names it, else as the program does: `xnnpack`, `coreml+xnnpack` or `portable`."""
    if named := result["variant"].get("backend"):
        return named
    if result["backends"] is None:
        return "unknown"
    return "+".join(sorted(name.removesuffix("Backend").lower() for name in result["backends"])) or "portable"
