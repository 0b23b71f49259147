"""What a series of pairs has to settle before its sampling may stop."""

from collections.abc import Iterator, Mapping

from orchestrator.catalogue.metrics import LATENCY, metric_named
from orchestrator.plan.model import Case
from orchestrator.readings.pairs import MEAN_LATENCY, ONCE_A_LAUNCH, PairedRatios, of_metric
from orchestrator.readings.terms import Terms, is_deciding
from orchestrator.statistics.rules import Question, Role
from orchestrator.statistics.summaries import median

# For a step of generation: the base's value of each metric that the step's time gives, by name.
Figures = Mapping[str, float | None]


def questions(
    ratios: PairedRatios, new: Case, terms: Terms, figures: Figures | None = None
) -> Iterator[Question]:
    usual = {name: median(values) for name, values in ratios.bases.items() if values}
    as_seen = ratios.as_seen()
    for name, base in (figures or {LATENCY.name: usual.get("latency")}).items():
        metric, alpha, threshold = (
            metric_named(name),
            terms.alphas[name],
            terms.thresholds[name].share_of(base),
        )
        times = Question(of_metric(metric, ratios["latency"]), alpha, threshold)
        times = times if metric.better == "lower" else times._replace(worse="faster")
        yield times
        if as_seen:
            yield times._replace(ratios=of_metric(metric, as_seen))
        yield Question(ratios[MEAN_LATENCY], alpha, threshold, "objecting")
    for name in filter(ratios.get, ONCE_A_LAUNCH):
        metric = metric_named(name)
        threshold = terms.thresholds[metric.name].share_of(usual[name])
        role: Role = "deciding" if is_deciding(new, metric) else "watched"
        yield Question(ratios[name], terms.alphas[metric.name], threshold, role)
