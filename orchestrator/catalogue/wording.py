"""Names results and comparisons, and words a change, for the answer and for every format."""

from collections.abc import Mapping

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import find_metric
from orchestrator.catalogue.result import Comparison, Result
from orchestrator.catalogue.result.comparison import Side
from orchestrator.catalogue.units import NOT_MEASURED

_LARGEST_RATIO = 1000  # the bound of an interval from a few launches can have forty digits


def change(ratio: float | None) -> str:
    if ratio is None:
        return NOT_MEASURED
    return f"{(ratio - 1) * 100:+.1f}%" if ratio < _LARGEST_RATIO else f"over {_LARGEST_RATIO}x"


def change_range(bounds: list[float] | None) -> str:
    if not bounds:
        return NOT_MEASURED
    return "exact" if bounds[0] == bounds[1] else f"{change(bounds[0])} to {change(bounds[1])}"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def words(identifier: str) -> str:
    return identifier.replace("_", " ")


def sentence(text: str) -> str:
    return capital(text) + ("" if text.endswith((".", "?", "!")) else ".")


def label_of(model: str, method: str, variant: Mapping[str, str]) -> str:
    values = ", ".join(f"{key}={value}" for key, value in variant.items())
    return model + ("" if method == "forward" else f".{method}") + (f" ({values})" if values else "")


def name_of(result: Result) -> str:
    return f"{result['label']} on {result['device']}"


def title_of(spelling: str) -> str:
    """A later release may have stored a metric that is unknown here."""
    metric = find_metric(spelling)
    return metric.title if metric else words(spelling)


def verdict_text(comparison: Comparison) -> str:
    """In the metric's own words, such as `larger`."""
    metric, verdict = find_metric(comparison["metric"]), comparison["verdict"]
    if metric and metric.judging and verdict in ("faster", "slower"):
        return metric.judging.words[verdict == "slower"]
    return verdict


def pair_name(comparison: Comparison) -> str:
    sides = [side for side in (comparison["base"], comparison["new"]) if side]
    step = lookup(comparison, "new.variant.step")
    return " → ".join(dict.fromkeys(_side_name(side, comparison["method"]) for side in sides)) + (
        f" (step {step})" if step else ""
    )


def _side_name(side: Side, method: str) -> str:
    variant = {key: value for key, value in side["variant"].items() if key not in ("side", "step")}
    return label_of(side["model"], side.get("method", method), variant)
