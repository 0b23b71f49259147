"""One entry of `comparisons`."""

import math
from dataclasses import dataclass

from orchestrator.catalogue.metrics import LATENCY, Metric
from orchestrator.catalogue.result import Comparison, Result
from orchestrator.catalogue.result.comparison import Design, Side, Verdict
from orchestrator.catalogue.thresholds import Asked, threshold_of
from orchestrator.catalogue.wording import change
from orchestrator.statistics.rules import Estimate

_STRIKING = 0.1  # a change that needs a word beside `same`
_REVERSED: dict[Verdict, Verdict] = {"faster": "slower", "slower": "faster"}


def agree_with(ratio: float, base: Side | None, new: Side | None) -> None:
    """A paired ratio is not the quotient of the sides' medians, so it gives the new side's value."""
    if base and new and base["value"] and not math.isclose((new["value"] or 0) / base["value"], ratio):
        new["value"] = base["value"] * ratio


def overrule(comparison: Comparison, verdict: Verdict, reason: str) -> None:
    comparison["verdict"], comparison["reason"] = verdict, reason


@dataclass(frozen=True)
class Sides:
    """Two entries of `results`, and the terms on which they are compared."""

    base: Result | None
    new: Result | None
    design: Design
    thresholds: Asked
    alpha: float

    def judged(
        self,
        metric: Metric,
        estimate: Estimate,
        launches: tuple[int, int],
        advice: str,
        values: tuple[float, float] | None = None,
    ) -> Comparison:
        """`advice` says what would narrow a wide interval. `values` stand in for the results' figures."""
        entry = self._blank(metric, values)
        verdict, reason = estimate.verdict(entry["threshold"]), None
        if estimate.interval is None:
            reason = "an interval needs at least two launches of each side"
        elif verdict == "inconclusive":
            amount = entry.get("threshold_amount")
            size = f"{entry['threshold'] * 100:.3g}%" if amount is None else metric.unit.show(amount)
            low, high = map(change, estimate.interval)
            reason = f"the interval neither shows nor rules out a change of {size}; {advice}"
            reason += f". It rules out a change below {low} or above {high}"
        elif verdict == "same" and "threshold_amount" in entry and abs(estimate.ratio - 1) > _STRIKING:
            reason = f"a change under {metric.unit.show(entry['threshold_amount'])} is too small to matter"
        agree_with(estimate.ratio, entry["base"], entry["new"])
        return {
            **entry,
            "ratio": estimate.ratio,
            "ci95": list(estimate.interval) if estimate.interval else None,
            "verdict": verdict if metric.better == "lower" else _REVERSED.get(verdict, verdict),
            "reason": reason,
            "launches": list(launches),
        }

    def unjudged(self, metric: Metric) -> Comparison:
        """For a metric that has no ratio."""
        for name, result in (("new", self.new), ("base", self.base)):
            if result is None:
                return {**self._blank(metric), "reason": f"the {name} run does not have it"}
            if metric.of(result) is None:
                both = metric.of(self.base) is metric.of(self.new)
                whose = "neither side has a" if both else f"the {name} side has no"
                why = metric.why_absent(result) if result["status"] == "ok" else "its benchmark failed"
                return {**self._blank(metric), "reason": f"{whose} figure: {why}"}
        reason = "no launches gave a figure above zero on both sides"
        return {**self._blank(metric), "verdict": "inconclusive", "reason": reason}

    def _blank(self, metric: Metric, values: tuple[float, float] | None = None) -> Comparison:
        named, judging = self.new or self.base, metric.judging
        assert named is not None and judging is not None
        before, after = values or (metric.of(self.base), metric.of(self.new))
        threshold = threshold_of(self.thresholds, metric).at(before)
        entry: Comparison = {
            "model": named["model"],
            "method": named["method"],
            "device": named["device"],
            "metric": judging.name,
            "unit": judging.unit_name or metric.unit.name,
            "base": _side(self.base, before),
            "new": _side(self.new, after),
            "ratio": None,
            "ci95": None,
            "verdict": "missing",
            "reason": None,
            "threshold": threshold.share_of(before),
            "confidence": 1 - self.alpha,
            "design": self.design,
            "launches": [0, 0],
            "warnings": [],
        }
        if threshold.is_amount:
            entry["threshold_amount"] = threshold.size
        if metric is LATENCY:
            entry["operators"], entry["outputs"] = [], None
        return entry


def _side(result: Result | None, value: float | None) -> Side | None:
    if result is None:
        return None
    return {
        "case": result["id"],
        "model": result["model"],
        "method": result["method"],
        "variant": result["variant"],
        "value": value,
        "median": value,
    }
