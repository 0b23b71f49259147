"""Records for PyTorch's benchmark database, under the metric names of ExecuTorch's dashboard."""

from dataclasses import replace
from typing import Any

from device_agents.contract import Json
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import METRICS
from orchestrator.catalogue.result import Document, Result
from orchestrator.report import samples
from orchestrator.report.figures import backend
from orchestrator.runfolder import CaseFolder, RunFolder, dump_json

_MIB = 2**20
# The dashboard's own figures, some of which are no metric here.
_FIGURES = {
    "model_load_time(ms)": ("load_ms.median", 1),
    "avg_inference_latency(ms)": ("latency_ms.mean", 1),
    "median_inference_latency(ms)": ("latency_ms.median", 1),
    "peak_load_mem_usage(mb)": ("memory.load.peak_rss_bytes", _MIB),
    "peak_inference_mem_usage(mb)": ("memory.inference.peak_rss_bytes", _MIB),
}


def render(run: RunFolder, document: Document) -> str:
    folders = {case.id: run.of(case) for case in run.plan.cases}
    records = []
    for result in document["results"]:
        folder = folders[result["id"]]
        subject = _subject(folder, result)
        values = _values(folder, result) if result["status"] == "ok" else {"FAILURE_REPORT": 0}
        about = _strings(method=result["method"], error=result["error"])
        for name, value in values.items():
            metric = {"name": name, "benchmark_values": [value], "target_value": 0, "extra_info": about}
            records.append({**subject, "metric": metric})
    return dump_json(records)


def _values(folder: CaseFolder, result: Result) -> dict[str, float]:
    values = {
        name: value / scale
        for name, (path, scale) in _FIGURES.items()
        if (value := lookup(result, path)) is not None
    }
    if ordered := samples.pooled(samples.timed_launches(folder)):
        middle = ordered[len(ordered) // 10 : len(ordered) - len(ordered) // 10]
        values["trimmean_inference_latency(ms)"] = sum(middle) / len(middle) / samples.NS_PER_MS
    if generation := result.get("generation"):
        values["generate_time(ms)"] = (generation["ttft_ms"]["median"] or 0) + sum(generation["token_ms"])
        values["llm_model_load_time(ms)"] = generation["load_ms"]["median"]
    named = ((one.name if one.over_samples else one.pytorch_name, one.of(result)) for one in METRICS)
    return values | {name: value for name, value in named if name and value is not None}


def _subject(folder: CaseFolder, result: Result) -> Json:
    variant, device = result["variant"], dict[str, Any](result["device_info"] or {})
    # The dashboard tells models apart by name and backend alone, so the name keeps the rest of the variant.
    rest = {key: value for key, value in variant.items() if key != "backend"}
    return {
        "benchmark": {
            "name": "ExecuTorch",
            "mode": "inference",
            "dtype": variant.get("precision")
            or lookup(result, "export.quantization")
            or lookup(result, "export.dtype")
            or "",
            "extra_info": _strings(
                executorch=lookup(result, "runner.executorch"),
                threads=result["threads"],
            ),
        },
        "model": {
            "name": replace(folder.case, variant=rest).label,
            "type": "OSS model",
            "backend": backend(result),
            "origins": [],
            "extra_info": {**rest, **_strings(sha256=result["hashes"].get("model"))},
        },
        "runners": [
            {
                "name": result["device"],
                "type": device.get("os") or "",
                "cpu_info": device.get("soc") or device.get("arch") or "",
                **_capacity(device),
                "extra_info": _strings(model=device.get("model"), platform=device.get("platform")),
            }
        ],
    }


def _capacity(device: Json) -> dict[str, int]:
    counts = {
        "cpu_count": len(device.get("cpus", ())),
        "avail_mem_in_gb": (device.get("memory_bytes") or 0) / 2**30,
    }
    return {name: round(count) for name, count in counts.items() if count}


def _strings(**facts: object) -> dict[str, str]:
    return {name: str(value) for name, value in facts.items() if value is not None}
