"""The energy pass against simulated meters, and the sustained pass against a rival for its core.

Name any of the parts: rapl, ina3221, pmic, power-rails, battery-gauge, half-core, half-lab-core, sampler.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import ORCHESTRATE, report

from device_agents.state.samples import read_lines
from orchestrator.demo import DEMO_MODEL
from tests.support import simulated_meter
from tests.support.lab.quirks import switched_on
from tests.support.lab.shared import use_guest

PHONE_CORE_WATTS = 2.0  # in tests/support/lab/shims/perfetto.c
DURATION_S, RIVAL_AFTER_S = 30, 12.4
LAB_DURATION_S, LAB_RIVAL_AFTER_S = 12, 5.2


def command(folder, *flags):
    return [*ORCHESTRATE, str(DEMO_MODEL), "--threads=1", f"--out={folder / 'run'}", *flags]


def result_of(folder):
    return json.loads((folder / "run/result.json").read_text())["results"][0]


def run(words, **options):
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL, **options)


def joules_error(name, folder, core_watts):
    result = result_of(folder)
    measured = result["energy"]["joules_per_inference"]["per_launch"]
    assert measured, result["unmeasured"]
    launches = sorted(folder.glob("run/cases/*/raw/energy-*"))[-len(measured) :]
    truths = [simulated_meter.true_joules(launch, core_watts) for launch in launches]
    worst = max(abs(ours / truth - 1) for ours, truth in zip(measured, truths, strict=True))
    what = f"{name}: the error in joules, of the worst of {len(measured)} launches"
    return report(what, worst * 100, at_most=5, unit="%")


def on_linux(kind, folder):
    run(simulated_meter.under(kind, *command(folder, "--passes=energy", "--launches=3")))
    return joules_error(kind, folder, simulated_meter.CORE_WATTS)


def on_phone(quirk, folder):
    """The emulated phone takes many seconds for each of its own, hence the short windows."""
    with use_guest(folder) as guest, switched_on(quirk, guest):
        flags = ("--passes=energy", "--launches=1", "--energy-window=1.5", "--device=phone")
        run(command(folder, *flags), env={**os.environ, **guest.env})
    return joules_error(quirk, folder, PHONE_CORE_WATTS)


def half_core(folder):
    core = max(os.sched_getaffinity(0))
    inventory = {"devices": {"here": {"url": "local", "workdir": str(folder / "work")}}}
    (folder / "devices.json").write_text(json.dumps(inventory))
    flags = ("--passes=sustained", f"--duration={DURATION_S}", f"--cpus={core}", "--device=here")
    words = command(folder, *flags, f"--devices={folder / 'devices.json'}")
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as measuring:
        while not any((folder / "work").rglob("windows.jsonl")):
            assert measuring.poll() is None
            time.sleep(0.02)
        time.sleep(RIVAL_AFTER_S)
        # In a session of its own, as the runner is: the kernel may share a core by sessions.
        spin = ["taskset", "-c", str(core), sys.executable, "-c", "while True: pass"]
        with subprocess.Popen(spin, start_new_session=True) as rival:
            try:
                measuring.wait()
            finally:
                rival.kill()
    return judge_fall("half a core", folder, RIVAL_AFTER_S)


def half_core_in_lab(folder):
    """The guest's clock counts instructions, so its speed cannot wander as a shared host's does."""
    begun = 'until [ -n "$(find /data/local/tmp -name windows.jsonl)" ]; do sleep 0.1; done'
    rival = f"{begun}; sleep {LAB_RIVAL_AFTER_S}; timeout {LAB_DURATION_S} sh -c 'while :; do :; done'"
    with use_guest(folder) as guest:
        guest.board.run(f"({rival}) </dev/null >/dev/null 2>&1 &")
        flags = ("--passes=sustained", f"--duration={LAB_DURATION_S}", "--device=phone")
        run(command(folder, *flags), env={**os.environ, **guest.env})
    return judge_fall("half of the lab's core", folder, LAB_RIVAL_AFTER_S)


def judge_fall(name, folder, rival_after_s):
    sustained = result_of(folder)["sustained"]
    window_s = statistics.median(one["end_s"] - one["start_s"] for one in sustained["windows"])
    late = abs(sustained["slowed_after_s"] - rival_after_s) / window_s
    [log] = folder.glob("run/cases/*/raw/sustained-000/windows.jsonl")
    speeds = [one["inferences"] / one["cpu_ns"] for one in read_lines(log)]
    print(f"The machine's own speed, by CPU time, ended at {speeds[-1] / max(speeds):.3f} of its best.")
    print(f"The cause: {sustained['cause']}. Sampling took {sustained['sampler_cores']:.2%} of a core.")
    met = report(f"{name}: stability", sustained["stability"], at_least=0.45, at_most=0.55, unit="")
    met &= report(f"{name}: the error of slowed_after_s", late, at_most=1, unit=" windows")
    return met and sustained["cause"] == "other_load"


def sampler(folder):
    peaks = []
    for seconds in (4, 40):
        place = folder / str(seconds)
        flags = ("--passes=sustained", f"--duration={seconds}")
        run(simulated_meter.under("heating", *command(place, *flags)))
        [launch] = place.glob("run/cases/*/raw/sustained-000/result.json")
        peaks.append(json.loads(launch.read_text())["peak_rss_bytes"])
    met = report(
        "sampling", result_of(place)["sustained"]["sampler_cores"] * 100, at_most=1, unit="% of a core"
    )
    return report("peak RSS after 40 s over that after 4 s", peaks[1] / peaks[0], at_most=1.02) & met


PARTS = {
    **{kind: partial(on_linux, kind) for kind in ("rapl", "ina3221", "pmic")},
    **{quirk: partial(on_phone, quirk) for quirk in ("power-rails", "battery-gauge")},
    "half-core": half_core,
    "half-lab-core": half_core_in_lab,
    "sampler": sampler,
}

if __name__ == "__main__":
    all_met = True
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            all_met &= PARTS[part](Path(scratch))
    sys.exit(not all_met)
