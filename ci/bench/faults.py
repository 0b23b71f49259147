"""Seeded faults against real sshd and adbd, through the real command. All 200 take several minutes.

It cuts and stalls connections at seeded bytes, kills runners and the orchestrator, and takes S3 away. Each
run is then checked against a ledger that the device kept. A trial that goes wrong is kept in `--keep`.
The `sh` or `cat` of a stalled connection lasts until the server drops it, so connections are reset before
the search for leftover processes.
"""

import argparse
import itertools
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from common import ROOT, report

from device_agents.contract import DeviceSpec
from tests.support.fault_trial import Target, Trial
from tests.support.lab.shared import use_guest, use_s3
from tests.support.lab.sshd import start_sshd

SHARES = {"sshd": 0.8, "adb": 0.1, "adb-shell": 0.1}  # of the faults; the emulated phone is slow
WRONGS = {
    "lost": "finished measurements lost",
    "wrong": "wrong figures or statuses reported",
    "hang": "hangs",
    "left": "runs that left a process or lock",
}


def start_target(route, stack, phone, folder):
    if route == "sshd":
        sshd = stack.enter_context(start_sshd(folder / "sshd"))
        options = {**sshd.options, "link_timeout": 4}
        return Target.prepare(
            DeviceSpec(route, sshd.url, options={**options, "identity": str(sshd.port)}), folder
        )
    options = {"adb": "program" if route == "adb" else route, "link_timeout": 20}
    options |= {"workdir": "/data/local/tmp/faults", "identity": "faults"}
    return Target.prepare(DeviceSpec(route, phone.url, options=options), folder)


def keep_evidence(folder, name, keep):
    """Copies a trial's folder and the servers' logs. A seed may go wrong in another way the next time."""
    keep.mkdir(parents=True, exist_ok=True)
    kept = Path(tempfile.mkdtemp(prefix=f"{name}.", dir=keep))
    shutil.copytree(folder / name, kept, dirs_exist_ok=True)
    for server in ("sshd", "guest", "s3"):
        for log in (folder / server).glob("*.log"):
            shutil.copy(log, kept)
    return kept


def suffer(route, target, wanted, seed, s3, folder, keep):
    """Runs trials until enough faults have struck."""
    faults, wrongs = Counter(), Counter()
    numbers = itertools.count()
    while faults.total() < wanted:
        name = f"{seed}-{route}-{next(numbers)}"
        start = time.monotonic()
        trial = Trial(name, target, s3, folder / name).run()
        faults += trial.faults
        wrongs += Counter(kind for kind, _ in trial.wrongs)
        print(
            f"{name} ({time.monotonic() - start:.0f} s): {dict(trial.faults)}",
            *trial.wrongs,
            sep="\n  ",
            file=sys.stderr,
            flush=True,
        )
        if trial.wrongs:
            print(f"  evidence: {keep_evidence(folder, name, keep)}", file=sys.stderr, flush=True)
        if not trial.faults and trial.wrongs:
            break  # it fails even with no fault
    return faults, wrongs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--route", action="append", choices=SHARES, help="repeatable (default: all)")
    parser.add_argument(
        "--keep", type=Path, default=ROOT / ".cache/faults", help="where trials that go wrong are kept"
    )
    args = parser.parse_args()
    routes = args.route or list(SHARES)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        s3 = stack.enter_context(use_s3(folder / "s3"))
        phone = None
        if routes != ["sshd"]:
            phone = stack.enter_context(use_guest(folder / "guest")).phone
            os.environ.update(phone.env)
        targets = {route: start_target(route, stack, phone, folder) for route in routes}
        per_share = args.faults / sum(SHARES[route] for route in routes)
        with ThreadPoolExecutor(len(routes)) as pool:
            runs = {
                route: pool.submit(
                    suffer, route, target, SHARES[route] * per_share, args.seed, s3, folder, args.keep
                )
                for route, target in targets.items()
            }

    total, wrongs = 0, Counter()
    for route, run in runs.items():
        faults, found = run.result()
        print(f"{route}: " + ", ".join(f"{count} x {kind}" for kind, count in sorted(faults.items())))
        total, wrongs = total + faults.total(), wrongs + found
    met = [report("faults that struck", total, at_least=args.faults, unit="")]
    met += [report(what, wrongs[kind], at_most=0, unit="") for kind, what in WRONGS.items()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
