"""Run folders whose raw timing files are synthetic, and whose analysis and report are the real ones."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from device_agents.contract import DeviceSpec
from device_agents.host.files import HostFile, write_atomically
from orchestrator.catalogue.settings import Settings
from orchestrator.pipeline.documents import analyse
from orchestrator.plan.model import Case, Plan
from orchestrator.report.html import write_report
from orchestrator.runfolder import RunFolder, dump_json

HOSTILE = "=1+1 </script><img src=x onerror=window.hacked=1> |`*[a](b)_ @octocat #1 \"'&\x1b[2J\n$(id) 模型"
_DEVICE = {"platform": "android", "arch": "aarch64", "os": "Android 15", "soc": "Synthetic SoC"}


def synthetic_case(number=0, model="net", device="phone", build=0, **fields):
    files = {"model": HostFile(Path("net.pte"), f"{number:032x}{build:032x}", 1)}
    return Case(f"case-{number}", model, "forward", device, Settings(passes=("timing",)), files, **fields)


def synthetic_run(
    path, cases=None, *, latency_ms=2.0, crashed=(), serial=0, provenance=None, pairs=(), launches=3
):
    """`latency_ms` is one figure or one by case id, `crashed` holds ids, and `serial` orders runs in time."""
    cases = cases or [synthetic_case()]
    created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=serial)
    plan = Plan(
        run_id=f"{created:%Y%m%dT%H%M%SZ}-{serial:08x}",
        created=created.isoformat(),
        command=("orchestrate", f"{cases[0].model}.pte", "--out", str(path)),
        cases=tuple(cases),
        devices={case.device: (DeviceSpec(case.device, "local"),) for case in cases},
        pairs=pairs,
        provenance=provenance or {},
    )
    run = RunFolder.create(path, plan)
    chance = random.Random(serial)
    for case in cases:
        folder = run.of(case)
        folder.add_note(
            "device", {**_DEVICE, "cpus": [{"index": 0}, {"index": 1}], "memory_bytes": 8 * 2**30}
        )
        median_ms = latency_ms[case.id] if isinstance(latency_ms, dict) else latency_ms
        for index in range(launches):
            if case.id in crashed:
                _write_crash(folder, index)
                break
            _write_launch(folder, index, [round(chance.gauss(1e6, 5e3) * median_ms) for _ in range(20)])
        folder.mark_done()
    document = analyse(run)
    write_report(run, document)
    return run, document


def _write_outcome(folder, index, **ending):
    started = 1_700_000_000.0 + index
    state = {
        side: {"time": started + offset, "temperatures_c": {"cpu": 40.0 + index + offset, "skin": 30.0}}
        for side, offset in (("before", 0), ("after", 0.5))
    }
    outcome = dict.fromkeys(("error", "remedy", "exit_status", "signal", "phase", "system_log"))
    outcome |= {"pass": "timing", "index": index, "started": started, "seconds": 0.5, "state": state}
    write_atomically(folder.launch_path("timing", index) / "outcome.json", dump_json(outcome | ending))


def _write_launch(folder, index, latency_ns):
    _write_outcome(folder, index, status="ok")
    result = {
        "status": "ok",
        "threads": 2,
        "cpus": [0, 1],
        "load_ns": 12_000_000,
        "first_inference_ns": 5_000_000,
        "warmup_ns": [],
        "latency_ns": latency_ns,
        "peak_rss_bytes": 64 * 2**20,
        "inputs_hash": "0",
        "waiting_ns": 1,
        "waiting_cpu_ns": 0,
        "outputs": [],
    }
    write_atomically(folder.launch_path("timing", index) / "result.json", dump_json(result))


def _write_crash(folder, index):
    ending = {"error": f"The runner died in {HOSTILE}", "remedy": "Try a smaller model.", "signal": "SIGSEGV"}
    _write_outcome(folder, index, status="crashed", phase="method_load", **ending)
    write_atomically(folder.launch_path("timing", index) / "runner.log", "last words\x00\x1b[0m")
