"""Gives a document of an earlier release what later ones show, without analysing the run again."""

from contextlib import suppress

from orchestrator.analysis.case import model_bytes
from orchestrator.analysis.inputs import inputs_of
from orchestrator.analysis.verdicts.entry import agree_with
from orchestrator.catalogue.answer import answer
from orchestrator.catalogue.conditions import conditions_of
from orchestrator.catalogue.metrics import metric_named
from orchestrator.catalogue.result import Document
from orchestrator.runfolder import DamagedFile, RunFolder
from orchestrator.runfolder.document import stored_results


def upgraded(run: RunFolder, document: Document) -> Document:
    results = stored_results(document)
    old = {key: result for key, result in results.items() if "inputs" not in result}
    for case in run.plan.cases:
        if case.id in results and (size := model_bytes(case)):
            results[case.id].setdefault("model_bytes", size)
        if case.id in old:
            with suppress(DamagedFile):
                old[case.id]["inputs"] = inputs_of(run.of(case))
    # Its comparisons showed another peak than its summaries.
    peak = metric_named("peak_memory")
    for comparison in document["comparisons"]:
        for side in (comparison["base"], comparison["new"]):
            if side and side["case"] in old and comparison["metric"] == "peak_memory":
                side["value"] = peak.of(old[side["case"]])
            if side:
                side.setdefault("median", side["value"])
        if comparison["ratio"] and "required" not in comparison:
            agree_with(comparison["ratio"], comparison["base"], comparison["new"])
    for result in document["results"]:
        result.setdefault("conditions", conditions_of(result))
    document["answer"] = answer(document)
    return document
