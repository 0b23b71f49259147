"""Entries for github-action-benchmark's `customSmallerIsBetter`, which matches history by name alone."""

from dataclasses import replace

from orchestrator.catalogue.metrics import METRICS, SQNR, Metric
from orchestrator.catalogue.result import Document
from orchestrator.report.figures import backend
from orchestrator.runfolder import RunFolder, dump_json

# That tool alerts on any entry that passes one threshold, which a tail does by chance.
_STEADY = [metric for metric in METRICS if metric.steady]


def render(run: RunFolder, document: Document) -> str:
    cases = {case.id: case for case in run.plan.cases}
    entries = []
    for result in document["results"]:
        if result["status"] != "ok":
            continue  # a wrong answer's speed is no baseline
        case = cases[result["id"]]
        model = replace(case, variant={"backend": backend(result), **case.variant}).label
        for metric in _STEADY:
            if (value := metric.of(result)) is None:
                continue
            title, unit, bounds = metric.title, metric.unit.name, metric.interval(result)
            if metric.better == "higher" and metric.over_samples:  # any of them may be 0, or less
                title, unit = f"{title}, {'as noise' if metric is SQNR else 'short of 1'}", "share"
                value = _shortfall(metric, value)
                bounds = bounds and [_shortfall(metric, bound) for bound in reversed(bounds)]
            elif metric.better == "higher":
                scale, unit = metric.unit.reciprocal or (1, f"1/{unit}")
                title += ", as a time" if metric.unit.reciprocal else ", inverted"
                value = scale / value
                bounds = bounds and [scale / bound for bound in reversed(bounds)]
            entry = {"name": f"{result['device']} / {model} / {title}", "unit": unit, "value": value}
            if bounds:
                entry["range"] = f"± {(bounds[1] - bounds[0]) / 2:.3g}"
            entries.append({**entry, "extra": f"run {document['run_id']}"})
    return dump_json(entries)


def _shortfall(metric: Metric, value: float) -> float:
    return 10 ** (-value / 20) if metric is SQNR else 1 - value
