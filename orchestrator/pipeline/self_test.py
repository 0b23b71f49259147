"""Runs every pass on the demo model, and words the outcome as a bug report."""

import platform
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator import backends
from orchestrator.catalogue.figures import lookup, why_unmeasured
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.text import printable
from orchestrator.demo import DEMO_MODEL
from orchestrator.execute.display import for_standard_error
from orchestrator.pipeline import run as pipeline
from orchestrator.plan.request import Request
from orchestrator.version import VERSION

_PASSES = tuple(
    name for name, one in PASSES_BY_NAME.items() if not (one.for_language_models or one.needs_samples)
)
_QUICK = {"passes": _PASSES, "launches": 3, "time_budget": 1.5, "timeout": 60.0, "cooldown": 0.0}
_QUICK |= {"duration": 1.0, "energy_window": 1.5}
_WAIT_SECONDS = 10.0


def self_test(
    overrides: Mapping[str, Any], inventory: Path | None, command: Sequence[str]
) -> tuple[str, int]:
    """Returns the report and the exit status."""
    plan = Request([str(DEMO_MODEL)], {**_QUICK, **overrides}, inventory).plan(command)
    out = Path(tempfile.mkdtemp(prefix="ptebench-self-test-"))
    finished = pipeline.start(plan, out, for_standard_error(), _WAIT_SECONDS)
    lines = [
        f"ptebench {VERSION} self-test",
        f"host      {platform.platform()}, Python {platform.python_version()}",
    ]
    for result in finished.document["results"]:
        lines += ["", *_device(result), *(line for name in _PASSES for line in _pass(name, result))]
        if result["error"] and not result["failures"]:
            lines.append(f"error     {result['error']}")
        lines += [f"warning   {warning['message']}" for warning in result["warnings"]]
    body = printable("\n".join(lines), lines=True).replace("```", "'''")
    return (
        f"```text\n{body}\n```\nPaste that into a bug report. The run folder is {out}",
        finished.exit_status,
    )


def _device(result: Result) -> Iterator[str]:
    """Leaves out the device's name and address, which may hold a serial or a host name."""
    if device := result["device_info"]:
        cores = Counter(cpu["core"] or "core" for cpu in device["cpus"])
        memory, page = device["memory_bytes"], device["page_size"]
        facts: dict[str, list[Any]] = {
            "device": [
                device["model"],
                device["os"],
                f"by {device['transport']}",
                device["simulated"] and "simulated",
            ],
            "chip": [device["soc"], device["arch"], *(f"{count} x {core}" for core, count in cores.items())],
            "memory": [memory and f"{memory} bytes", page and f"pages of {page} bytes"],
        }
        for topic, parts in facts.items():
            yield f"{topic:<9} {', '.join(filter(None, parts)) or 'unknown'}"
        for backend in backends.BY_NAME.values():
            if chip := backend.chip_of(device["soc"]):
                yield f"{backend.processor.lower():<9} --backend {backend.name} compiles for its {chip}"
    if runner := result["runner"]:
        tracer = "with" if runner["tracer"] else "without"
        yield f"runner    {runner['flavour']}, ExecuTorch {runner['executorch']} {tracer} the tracer"


def _pass(name: str, result: Result) -> Iterator[str]:
    figure, unit = PASSES_BY_NAME[name].evidence
    failure = next((failure for failure in result["failures"] if failure["pass"] == name), None)
    value = lookup(result, figure)
    if failure:
        yield f"{name:<9} FAILED in phase {failure['phase']}: {failure['error']}"
        for log in filter(None, (failure["log"], failure["system_log"])):
            yield from (f"          | {line}" for line in log.splitlines()[-10:])
    elif value is None:
        yield f"{name:<9} not measured: {why_unmeasured(result, figure)}"
    else:
        yield f"{name:<9} ok: {value:.6g} {unit}"
