"""A first push against scp or `adb push` followed by sha256sum, and the host's memory with a 2 GB model."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from common import ORCHESTRATE, median_ratio, report, timed

from device_agents.contract import DeviceSpec
from device_agents.host.files import HostFile
from device_agents.shell import open_shell_agent
from orchestrator.demo import DEMO_MODEL
from tests.support.device_rig import Rig
from tests.support.lab.shared import use_guest
from tests.support.lab.sshd import start_sshd

MIB = 1 << 20


def our_push(rig, model):
    """Seconds from nothing, through connection and lease, to a verified file in the device's cache."""
    start = time.perf_counter()
    with closing(open_shell_agent(rig.spec)) as agent:
        agent.stage([rig.job("", files={"model": model})])
        seconds = time.perf_counter() - start
        agent.clean()
    return seconds


def their_push(copy, server, target, model):
    start = time.perf_counter()
    subprocess.run(copy, check=True, stdout=subprocess.DEVNULL)
    printed = server.run(f"sha256sum {shlex.quote(target)}", timeout_s=3600).stdout
    seconds = time.perf_counter() - start
    assert printed.startswith(model.sha256), printed
    server.run(f"rm {shlex.quote(target)}")
    return seconds


def compare(what, spec, theirs, model, rounds):
    rig = Rig(spec, model.path.parent, os.uname().machine)
    ratio = median_ratio(partial(our_push, rig, model), theirs, rounds)
    return report(f"first push of {model.size // MIB} MiB, {what}", ratio, at_most=1.25)


def over_ssh(sshd, model, rounds):
    target = str(model.path.with_name("copy"))
    scp = ["scp", *sshd.client_flags, model.path, f"127.0.0.1:{target}"]
    spec = DeviceSpec("ssh", sshd.url, options={**sshd.options, "identity": str(sshd.port)})
    return compare("ssh against scp", spec, partial(their_push, scp, sshd, target, model), model, rounds)


def over_adb(folder, model, rounds):
    with use_guest(folder) as guest:
        os.environ.update(guest.phone.env, HOME=str(folder))
        target = "/data/local/tmp/copy"
        push = ["adb", "-s", guest.phone.serial, "push", model.path, target]
        theirs = partial(their_push, push, guest.phone, target, model)
        met = []
        for client in ("program", "adb-shell"):
            options = {"adb": client, "link_timeout": 600, "workdir": "push-benchmark"}
            spec = DeviceSpec("phone", guest.phone.url, options=options)
            met.append(compare(f"adb ({client}) against `adb push`", spec, theirs, model, rounds))
        return all(met)


def host_memory(sshd, folder):
    """The demo model with 2 GB behind it, which the host must hash and send but the runner need not read."""
    model = shutil.copy(DEMO_MODEL, folder / "large.pte")
    os.truncate(model, 2_000_000_000)
    inventory = folder / "devices.yaml"
    entry = {"url": sshd.url, **sshd.options, "identity": str(sshd.port)}
    inventory.write_text(json.dumps({"devices": {"board": entry}}))
    command = [*ORCHESTRATE, "--devices", inventory, "--device", "board", "--passes", "timing"]
    command += ["--launches", "1", "--iterations", "3", "--load-mode", "mmap"]
    timed([*command, "--out", folder / "first"], stderr=subprocess.DEVNULL)  # a compiler's memory is not ours
    _, peak = timed([*command, model, "--out", folder / "large"], stderr=subprocess.DEVNULL)
    return report("host memory with a 2 GB model", peak / 1e6, at_most=200, unit=" MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adb", action="store_true", help="also the emulated phone, which takes minutes")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, start_sshd(Path(name, "sshd")) as sshd:
        folder = Path(name)
        met = [host_memory(sshd, folder)]
        with (folder / "model").open("wb") as stream:
            stream.writelines(os.urandom(MIB) for _ in range(256))
        model = HostFile.of(folder / "model")
        met.append(over_ssh(sshd, model, args.rounds))
        if args.adb:
            met.append(over_adb(folder / "guest", model, args.rounds))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
