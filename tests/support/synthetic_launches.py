"""Synthetic launches with chosen samples and device state, put through the real analysis."""

from pathlib import Path

from device_agents.contract import DeviceSpec
from device_agents.host.files import HostFile, write_atomically
from orchestrator.catalogue.settings import Settings
from orchestrator.pipeline.documents import analyse
from orchestrator.plan.model import Case, Pair, Plan
from orchestrator.readings.terms import fix_terms
from orchestrator.runfolder import Launch, RunFolder, dump_json


def launch(latency_ns, before=None, after=None, **result):
    defaults = {"threads": 1, "load_ns": 10**6, "first_inference_ns": 10**6, "peak_rss_bytes": 10**7}
    defaults |= {"outputs": [], "inputs_hash": "0", "waiting_ns": 1, "waiting_cpu_ns": 0}
    return {**defaults, "latency_ns": latency_ns, **result}, {"before": before or {}, "after": after or {}}


def stored_launch(path, pass_name, result, index=0, **more):
    outcome = {"status": "ok", "pass": pass_name, "index": index, "started": index, "seconds": 1, **more}
    write_atomically(path / "outcome.json", dump_json(outcome))
    write_atomically(path / "result.json", dump_json(result))
    return Launch(path)


def steady(milliseconds, count=10, **result):
    return [launch([milliseconds * (1e6 + 1e3 * (index % 3))] * 12, **result) for index in range(count)]


def case(model="net", build="a", device="phone", variant=None, **settings):
    """`build` stands for the model file's hash."""
    files = {"model": HostFile(Path(f"{model}.pte"), build, 1)}
    identity = "-".join([model, build, device, *(variant or {}).values()])
    chosen = Settings(**{"passes": ("timing",), **settings})
    return Case(identity, model, "forward", device, chosen, files, variant or {})


def analysed(path, *measured, paired=False, device=None, provenance=None, terms=True):
    """Each of `measured` is a case and its launches. Without `terms`, as an earlier release left them."""
    cases = tuple(one for one, _ in measured)
    devices = {one.device: (DeviceSpec(one.device, "local"),) for one in cases}
    pairs = (Pair(cases[0].id, cases[1].id),) if paired else ()
    run = RunFolder.create(
        path, Plan(path.name, "2026-01-01T00:00:00Z", (), cases, devices, pairs, provenance or {})
    )
    if paired and terms:
        fix_terms(run.of(cases[1]), 1)
    for one, launches in measured:
        folder = run.of(one)
        folder.add_note("device", {"platform": "android", "soc": "Synthetic", **(device or {})})
        for index, (result, state) in enumerate(launches):
            state = {side: {"time": index + (side == "after"), **reading} for side, reading in state.items()}
            stored_launch(folder.launch_path("timing", index), "timing", result, index, state=state)
        folder.mark_done() if launches else folder.add_fault("The runner died")
    return analyse(run)


def codes(entry):
    return [warning["code"] for warning in entry["warnings"]]


def as_if_measured(path):
    """Makes a run's edited raw files count as what the device gave, and drops their earlier analysis."""
    run = RunFolder.open(path)
    (path / "result.json").unlink(missing_ok=True)
    for folder in map(run.of, run.plan.cases):
        (folder.raw / "done.json").unlink()
        folder.mark_done()
    return run
