"""The verdicts on quality. Both sides ran the same samples, so each sample is its own pair."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from orchestrator.analysis.verdicts.entry import Sides
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import METRICS, SQNR, Metric
from orchestrator.catalogue.result import Comparison
from orchestrator.catalogue.result.comparison import Verdict
from orchestrator.catalogue.thresholds import Asked, is_named, threshold_of
from orchestrator.catalogue.wording import plural
from orchestrator.runfolder import CaseFolder, DamagedFile
from orchestrator.statistics.intervals import Interval

if TYPE_CHECKING:
    from orchestrator.statistics.pooled import Pooled

QUALITY_ALPHA = 0.03  # what the metrics of speed and size leave of a run's 5%
# Noise below the first is harmless, unless the user asks about it. Below the second it is rounding.
_AMPLE_DECIBELS, _ROUNDING_DECIBELS = 30.0, 100.0


def compare_quality(
    sides: Sides, folders: tuple[CaseFolder, CaseFolder], asked: Asked, pair_count: int
) -> list[Comparison]:
    """`asked` are the thresholds as the user wrote them."""
    named = [one for one in METRICS if one.over_samples and is_named(asked, one)]
    metrics = [
        one
        for one in METRICS
        if one.over_samples and (one in named or (one.of(sides.base), one.of(sides.new)) != (None, None))
    ]
    if not metrics:
        return []
    sides = replace(sides, alpha=QUALITY_ALPHA / max(1, pair_count) / len(metrics))
    before, after = map(_pooled, folders)
    return [_compare(sides, one, before.get(one.name), after.get(one.name), one in named) for one in metrics]


def _pooled(folder: CaseFolder) -> "dict[str, Pooled]":
    from orchestrator.readings.quality import pooled_figures, read_scores

    with suppress(DamagedFile):
        return pooled_figures(folder, scores) if (scores := read_scores(folder)) else {}
    return {}


def _compare(
    sides: Sides, metric: Metric, base: "Pooled | None", new: "Pooled | None", is_asked: bool
) -> Comparison:
    before, after = metric.of(sides.base), metric.of(sides.new)
    entry = sides.unjudged(metric)
    if before is None or after is None:
        return {**entry, "required": is_asked}
    if obstacle := _obstacle(sides, metric):
        return {**entry, "verdict": "missing", "reason": obstacle, "required": True}
    bounds = (
        base.change_to(new, sides.alpha) if base and new else _from_intervals(sides, metric, after - before)
    )
    threshold = threshold_of(sides.thresholds, metric)
    amount = threshold.size if threshold.is_amount else max(threshold.size * abs(before), threshold.floor)
    amount = amount or (metric.judging.floor if metric.judging and not before else 0.0)
    ceiling = (_ROUNDING_DECIBELS if is_asked else _AMPLE_DECIBELS) if metric is SQNR else math.inf
    verdict, reason = _verdict(metric, min(after, ceiling) - min(before, ceiling), bounds, amount), None
    if min(before, after) >= ceiling:
        verdict = "same"
        if abs(after - before) > amount:
            reason = f"both are above {metric.unit.show(ceiling)}, where no change matters"
    elif _are_alike(sides):
        verdict, bounds = "same", (0.0, 0.0)
    elif verdict == "inconclusive":
        samples = plural(lookup(sides.new, "quality.samples"), "sample")
        reason = f"it has {samples}, too few to show or rule out a change of {metric.unit.show(amount)}"
    return {
        **entry,
        "ratio": after / before if before > 0 else None,
        "ci95": [1 + bound / before for bound in bounds] if bounds and before > 0 else None,
        "verdict": verdict,
        "reason": reason,
        "required": is_asked,
        "threshold": amount / abs(before) if before else 0.0,
        "threshold_amount": amount,
        "launches": [1, 1],
    }


def _obstacle(sides: Sides, metric: Metric) -> str | None:
    before, after = (lookup(side, "quality") for side in (sides.base, sides.new))
    if before["identity"] != after["identity"] and not _is_one_source(sides):
        return "the sides did not run the same samples"
    references = {before["reference"], after["reference"]}
    needs_reference = metric.name not in ("accuracy", "perplexity")
    if needs_reference and "base" in references and sides.design == "unpaired":
        return "a side's reference was the base of its own `ab`"
    return None


def _is_one_source(sides: Sides) -> bool:
    """In `ab`, each side's own processor may have made other tensors of the same pictures or sentences."""
    counts = {
        (one["samples"], one["tokens"])
        for one in (lookup(side, "quality") for side in (sides.base, sides.new))
    }
    return sides.design != "unpaired" and len(counts) == 1


def _are_alike(sides: Sides) -> bool:
    """Equal sums of errors mean equal outputs, of which no further sample would tell anything."""
    before, after = (lookup(side, "quality") for side in (sides.base, sides.new))
    exact = ("sqnr_db", "kl_divergence", "perplexity")
    same = all(before[name] == after[name] for name in (*exact, "agreement", "accuracy"))
    return same and any(before[name] is not None for name in exact)


def _from_intervals(sides: Sides, metric: Metric, change: float) -> Interval | None:
    """Where the figures for each sample are gone. Half as wide again, for the stricter level."""
    intervals = [side and metric.interval(side) for side in (sides.base, sides.new)]
    if not (intervals[0] and intervals[1]):
        return None
    margin = 1.5 * math.hypot(*((high - low) / 2 for low, high in filter(None, intervals)))
    return change - margin, change + margin


def _verdict(metric: Metric, change: float, bounds: Interval | None, amount: float) -> Verdict:
    if bounds is None:
        return "inconclusive"
    low, high = bounds
    if abs(change) > amount and (low > 0 or high < 0):
        return "slower" if metric.is_worse(change, 0) else "faster"
    return "same" if -amount <= low and high <= amount else "inconclusive"
