"""Entries for github-action-benchmark's `customSmallerIsBetter`, which matches history by name alone."""

from dataclasses import replace

from device_agents.contract import Json
from orchestrator.report.figures import backend, lookup
from orchestrator.report.metrics import METRICS
from orchestrator.runfolder import RunFolder, dump_json

# That tool alerts on any entry that passes one threshold, which a tail does by chance.
_STEADY = [metric for metric in METRICS if not metric.name.startswith("latency_p")]


def render(run: RunFolder, document: Json) -> str:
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
            entry = {
                "name": f"{result['device']} / {model} / {metric.title}",
                "unit": metric.unit,
                "value": value,
            }
            if metric.unit == "ms" and (bounds := lookup(result, f"{metric.name}.ci95")):
                entry["range"] = f"± {(bounds[1] - bounds[0]) / 2:.3g}"
            entries.append({**entry, "extra": f"run {document['run_id']}"})
    return dump_json(entries)
