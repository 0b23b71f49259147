"""Runs every pass on the demo model, and words the outcome as a bug report."""

import platform
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from device_agents.contract import Json
from orchestrator.catalogue.settings import PASSES
from orchestrator.catalogue.text import printable
from orchestrator.demo import DEMO_MODEL
from orchestrator.execute.display import for_standard_error
from orchestrator.pipeline import run as pipeline
from orchestrator.plan.request import Request
from orchestrator.version import VERSION

_QUICK = {"passes": PASSES, "launches": 3, "time_budget": 1.5, "timeout": 60.0, "cooldown": 0.0}
_WAIT_SECONDS = 10.0
# The figure that shows a pass to have worked, as a path into the result, and its unit.
_EVIDENCE = {
    "timing": ("latency_ms.median", "ms an inference"),
    "trace": ("trace_overhead", "times the untraced latency"),
    "counters": ("counters.instructions", "instructions an inference"),
    "memory": ("memory.peak_heap_bytes", "bytes of heap at the peak"),
    "stacks": ("stacks.samples", "samples"),
}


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
        lines += ["", *_device(result), *(line for name in PASSES for line in _pass(name, result))]
        if result["error"] and not result["failures"]:
            lines.append(f"error     {result['error']}")
        lines += [f"warning   {warning['message']}" for warning in result["warnings"]]
    body = printable("\n".join(lines), lines=True).replace("```", "'''")
    return (
        f"```text\n{body}\n```\nPaste that into a bug report. The run folder is {out}",
        finished.exit_status,
    )


def _device(result: Json) -> Iterator[str]:
    """Leaves out the device's name and address, which may hold a serial or a host name."""
    if device := result["device_info"]:
        cores = Counter(cpu["core"] or "core" for cpu in device["cpus"])
        memory, page = device["memory_bytes"], device["page_size"]
        facts = {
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
    if runner := result["runner"]:
        tracer = "with" if runner["tracer"] else "without"
        yield f"runner    {runner['flavour']}, ExecuTorch {runner['executorch']} {tracer} the tracer"


def _pass(name: str, result: Json) -> Iterator[str]:
    figure, unit = _EVIDENCE[name]
    failure = next((failure for failure in result["failures"] if failure["pass"] == name), None)
    value: Any = result
    for key in figure.split("."):
        value = value.get(key) if value else None
    if failure:
        yield f"{name:<9} FAILED in phase {failure['phase']}: {failure['error']}"
        for log in filter(None, (failure["log"], failure["system_log"])):
            yield from (f"          | {line}" for line in log.splitlines()[-10:])
    elif value is None:
        reasons = result["unmeasured"]
        reason = reasons.get(figure) or reasons.get(figure.partition(".")[0], "no launch ran")
        yield f"{name:<9} not measured: {reason}"
    else:
        yield f"{name:<9} ok: {value:.6g} {unit}"
