"""Many devices at once, and long plans."""

import hashlib
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ORCHESTRATE, report, timed

from device_agents.build.wheel_runner import host_runner
from device_agents.contract import Monitor
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from orchestrator.demo import DEMO_MODEL
from tests.support.lab.sshd import start_sshd

DEVICES = 32
LAUNCHES = 3
WAIT_SECONDS = 5
FEW = ["--passes=timing", "--threads=1", "--iterations=3", "--warmup=0"]


def waiting_runner(folder):
    """The real runner behind a sleep: 32 real devices would each have processors of their own."""
    shutil.copytree(host_runner(DEFAULT_EXECUTORCH, Monitor()).root, folder)
    manifest = json.loads((folder / "bundle.json").read_text())
    real = Path(manifest["programs"]["default"])
    script = f'#!/bin/sh\nsleep {WAIT_SECONDS}\nexec "${{0%/*}}/{real.name}" "$@"\n'.encode()
    name = str(real.with_name("waiting-runner"))
    (folder / name).write_bytes(script)
    (folder / name).chmod(0o755)
    manifest["files"][name] = {"sha256": hashlib.sha256(script).hexdigest(), "size": len(script)}
    manifest["programs"]["default"] = name
    (folder / "bundle.json").write_text(json.dumps(manifest))
    return folder


def many_devices(folder):
    runner = waiting_runner(folder / "runner")
    with start_sshd(folder / "sshd") as sshd:
        devices = {
            f"d{n}": {"url": sshd.url, **sshd.options, "identity": f"d{n}", "workdir": str(folder / f"d{n}")}
            for n in range(DEVICES)
        }
        (folder / "devices.yaml").write_text(json.dumps({"devices": devices}))

        def run(names, launches=LAUNCHES):
            flags = [f"--runner={runner}", f"--launches={launches}", *(f"--device={name}" for name in names)]
            return timed([*ORCHESTRATE, *FEW, *flags], cwd=folder, stderr=subprocess.DEVNULL)

        run(devices, launches=1)  # each device gets the runner and the model once
        one, _ = run(["d0"])
        every, peak = run(devices)
    print(f"one device: {one:.1f} s; {DEVICES} devices: {every:.1f} s")
    return [
        report(f"{DEVICES} ssh devices against one", every / one, at_most=1.5),
        report("the host's peak memory", peak / 1e6, at_most=300, unit=" MB"),
    ]


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_of_a_job(folder, jobs):
    """All the processor time of the run, less the runners' own."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    for number in range(jobs):
        (folder / f"m{number}.pte").symlink_to(DEMO_MODEL)
    before = processor_seconds()
    timed([*ORCHESTRATE, "m*.pte", *FEW, "--launches=1", "--out=run"], cwd=folder, stderr=subprocess.DEVNULL)
    spent = processor_seconds() - before
    launches = [json.loads(path.read_text()) for path in folder.glob("run/cases/*/raw/*/result.json")]
    assert len(launches) == jobs
    return (spent - sum(launch["cpu_time_ns"] for launch in launches) / 1e9) / jobs


def long_plan(folder):
    before, long, after = (cost_of_a_job(folder, jobs) for jobs in (100, 1000, 100))
    short = (before + after) / 2
    print(f"a job costs {short * 1e3:.1f} ms among 100, and {long * 1e3:.1f} ms among 1,000")
    return [report("the cost of a job among 1,000 against among 100", long / short, at_most=1.0)]


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ORCHESTRATE_LEASES"] = folder
        met = [*many_devices(Path(folder)), *long_plan(Path(folder))]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
