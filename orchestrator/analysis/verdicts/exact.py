"""The verdicts on facts of the programs, such as their size, which have no noise."""

from orchestrator.analysis.verdicts.entry import Sides
from orchestrator.catalogue.metrics import Metric, judged
from orchestrator.catalogue.result import Comparison
from orchestrator.statistics.rules import Estimate


def compare_exact(sides: Sides) -> list[Comparison]:
    facts = (metric for metric, _ in judged() if metric.rests_on is None)
    return [judge_exact(sides, metric) for metric in facts if metric.of(sides.new) is not None]


def judge_exact(sides: Sides, metric: Metric) -> Comparison:
    before, after = metric.of(sides.base), metric.of(sides.new)
    if not (before and after):
        return sides.unjudged(metric)
    ratio = after / before
    return sides.judged(metric, Estimate(ratio, (ratio, ratio)), (0, 0), "it is exactly that")
