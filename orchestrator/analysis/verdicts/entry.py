"""One entry of `comparisons`."""

from dataclasses import dataclass

from device_agents.contract import Json
from orchestrator.statistics.rules import UNITS, Estimate

_FIGURES = {
    "latency": ("latency_ms", "median"),
    "load": ("load_ms", "median"),
    "peak_memory": ("timing_peak_rss_bytes", "median"),
    "instructions": ("counters", "instructions"),
}


def warning(code: str, message: str, remedy: str) -> Json:
    return {"code": code, "message": message, "remedy": remedy}


def has_warning(result: Json, code: str) -> bool:
    return any(found["code"] == code for found in result["warnings"])


def figure(result: Json | None, metric: str) -> float | None:
    group, key = _FIGURES[metric]
    value: float | None = ((result or {}).get(group) or {}).get(key)
    return value


def per_launch(result: Json, metric: str) -> list[float]:
    group, _ = _FIGURES[metric]
    value = figure(result, metric)
    return list((result.get(group) or {}).get("per_launch") or ([] if value is None else [value]))


@dataclass(frozen=True)
class Sides:
    """Two entries of `results`, and the terms on which they are compared."""

    base: Json | None
    new: Json | None
    design: str  # "turns", "alternating" or "unpaired"
    threshold: float
    alpha: float

    def judged(self, metric: str, estimate: Estimate, launches: tuple[int, int], advice: str) -> Json:
        """`advice` says what would narrow an interval that is too wide."""
        verdict, reason = estimate.verdict(self.threshold), None
        if estimate.interval is None:
            reason = "an interval needs at least two launches of each side"
        elif verdict == "inconclusive":
            reason = (
                f"the interval neither shows nor rules out a change of {self.threshold * 100:g}%; {advice}"
            )
        interval = list(estimate.interval) if estimate.interval else None
        judgement = {"ratio": estimate.ratio, "ci95": interval, "verdict": verdict, "reason": reason}
        return {**self._blank(metric), **judgement, "launches": list(launches)}

    def unjudged(self, metric: str) -> Json:
        """For a metric that has no ratio."""
        for name, result in (("new", self.new), ("base", self.base)):
            if result is None:
                return {**self._blank(metric), "reason": f"the {name} run does not have it"}
            if figure(result, metric) is None:
                whose = (
                    "neither side has a" if figure(self.base, metric) is figure(self.new, metric) else None
                )
                reason = f"{whose or f'the {name} side has no'} figure: {_why_absent(result, metric)}"
                return {**self._blank(metric), "reason": reason}
        reason = "no launches gave a figure above zero on both sides"
        return {**self._blank(metric), "verdict": "inconclusive", "reason": reason}

    def _blank(self, metric: str) -> Json:
        named = self.new or self.base
        assert named is not None
        return {
            **{key: named[key] for key in ("model", "method", "device")},
            "metric": metric,
            "unit": UNITS[metric],
            "base": _side(self.base, metric),
            "new": _side(self.new, metric),
            "ratio": None,
            "ci95": None,
            "verdict": "missing",
            "reason": None,
            "threshold": self.threshold,
            "confidence": 1 - self.alpha,
            "design": self.design,
            "launches": [0, 0],
            "warnings": [],
            **({"operators": [], "outputs": None} if metric == "latency" else {}),
        }


def _side(result: Json | None, metric: str) -> Json | None:
    if result is None:
        return None
    named = {"case": result["id"], "model": result["model"], "variant": result["variant"]}
    return {**named, "value": figure(result, metric)}


def _why_absent(result: Json, metric: str) -> str:
    group, key = _FIGURES[metric]
    reasons = result["unmeasured"]
    if result["status"] != "ok":
        return "its benchmark failed"
    return str(reasons.get(f"{group}.{key}") or reasons.get(group) or "it was not measured")
