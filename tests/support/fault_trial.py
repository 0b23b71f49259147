"""One run of the real command under seeded faults, checked against a ledger kept on the device."""

import hashlib
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import time
import traceback
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from device_agents.build import resolve_runner
from device_agents.build.manifest import write_manifest
from device_agents.contract import DeviceSpec, Monitor
from device_agents.shell import open_shell_agent
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from orchestrator.demo import DEMO_MODEL
from tests.support.device_rig import Rig
from tests.support.fault_proxy import FaultProxy, through_proxy

ROOT = Path(__file__).resolve().parents[2]
LAUNCHES = 4
LINK_FAULTS = 3
LEASE_S = 30
HANG_S = 600

# Starts the real runner, kills the launch that is its victim, and writes down what really happened.
WITNESS = r"""#!/bin/sh
IFS= read -r job <"$1"
id=${{job##*\"id\": \"}}; id=${{id%%\"*}}
model=${{job#*\"model\": \"}}; model=${{model%%\"*}}
echo "$id" >>{ledger}/started
count=0; while read -r line; do count=$((count + 1)); done <{ledger}/started
{runner} "$1" &
if [ $count = {victim} ]; then sleep {delay}; kill -{signal} $! 2>/dev/null; fi
wait $!; status=$?
echo "$id $status" $(sha256sum "$model" result.json 2>/dev/null) >>{ledger}/finished
exit $status
"""


@dataclass(frozen=True)
class Target:
    """A device with the real runner on it already, so that trials need not hash it again and again."""

    spec: DeviceSpec
    arch: str
    runner_command: str

    @classmethod
    def prepare(cls, spec, folder):
        with closing(open_shell_agent(spec)) as agent:
            info = agent.probe()
            bundle = resolve_runner(info, DEFAULT_EXECUTORCH, None, Monitor())
            [staged] = agent.stage([Rig(spec, folder, info.arch).job("", runner=bundle)])
        return cls(spec, info.arch, " ".join(bundle.command(staged.runner)))


class Trial:
    """After `run`, `faults` counts those that really struck, and `wrongs` lists (kind, what happened).

    Its folder then holds each command's output, the run, the device's ledger and a list of the events.
    """

    def __init__(self, seed, target, s3, folder):
        self.faults = Counter()
        self.wrongs = []
        self._random = random.Random(seed)
        self._target, self._s3, self._folder = target, s3, folder
        self._identity = os.urandom(8).hex()
        self._workdir = f"{target.spec.options['workdir']}/{self._identity}"
        self._out = folder / "run"
        self._stored = {}
        self._may_repeat = 0
        self._links_left = LINK_FAULTS
        self._armed = None

    def run(self):
        self._folder.mkdir(parents=True)
        try:
            self._run()
        except Exception:
            self.wrongs.append(("wrong", f"it could not be checked: {traceback.format_exc()}"))
        for kind, what in self.wrongs:
            self._note(f"{kind}: {what}")
        return self

    def _run(self):
        with (
            closing(open_shell_agent(self._target.spec)) as self._device,
            through_proxy(self._target.spec, self._folder) as (spec, self._proxy),
            closing(FaultProxy(urlsplit(self._s3.endpoint).port)) as self._s3_proxy,
        ):
            self._device.run(f"mkdir -p {self._workdir}")
            status = self._suffer(self._write_inputs(spec))
            # A stalled connection's server learns that its client has gone only when the network heals.
            self._proxy.cut_all()
            if not self.wrongs:
                self._check_figures(status)
            self._check_leftovers()
            if self.wrongs:
                ledger = f"cd {self._workdir} && tail -n +1 started finished; ls -lR"
                (self._folder / "device.txt").write_text(self._device.run(ledger, 120).stdout)
            self._device.run(f"rm -rf {self._workdir}")

    def _note(self, event):
        with (self._folder / "events.txt").open("a") as events:
            print(f"{time.time():.2f} {event}", file=events)

    def _write_inputs(self, spec):
        chance, bundle = self._random, self._folder / "bundle"
        (bundle / "bin").mkdir(parents=True)
        witness = WITNESS.format(
            ledger=self._workdir,
            runner=self._target.runner_command,
            victim=chance.randint(1, LAUNCHES) if chance.random() < 0.4 else 0,
            delay=f"{chance.uniform(0, 0.02):.3f}",
            signal=chance.choice((9, 11, 6)),
        )
        (bundle / "bin/ptebench-runner").write_text(witness)
        write_manifest(bundle, flavour="portable", arch=self._target.arch, executorch=DEFAULT_EXECUTORCH)
        self._model = self._folder / "model.pte"
        self._model.write_bytes(DEMO_MODEL.read_bytes() + chance.randbytes(100_000))
        own = {"identity": self._identity, "workdir": self._workdir, "lease": LEASE_S, "retry_for": 120}
        inventory = self._folder / "devices.yaml"
        inventory.write_text(json.dumps({"devices": {"d": {"url": spec.url, **spec.options, **own}}}))
        return [
            *(self._model, "--devices", inventory, "--device", "d", "--runner", bundle, "--out", self._out),
            *("--passes", "timing", "--launches", LAUNCHES, "--threads", 1, "--time-budget", 0.2),
            *("--upload", f"s3://{self._s3.bucket}/{self._identity}"),
        ]

    def _suffer(self, arguments):
        """Runs, and then resumes for as long as a fault ended the command. Returns its last exit status."""
        chance = self._random
        kill_at = chance.randint(500, 12_000) if chance.random() < 0.5 else None
        killer = chance.choice((signal.SIGKILL, signal.SIGKILL, signal.SIGTERM))
        self._s3_will_fail = chance.random() < 0.25
        for number in range(6):
            status, said = self._command(arguments, kill_at, killer, self._folder / f"command-{number}.log")
            self._note(f"command {number} ended with {status}")
            self._check_stored()
            arguments, kill_at = ["--resume", self._out], None
            if "Traceback" in said:
                break
            if status in (-signal.SIGKILL, 130):
                self.faults["orchestrator killed"] += 1
                self._may_repeat += 1  # the launch in progress
            elif status in (1, 2) and "Cannot upload" in said and self._s3_proxy.refusing:
                self.faults["S3 down"] += 1
                self._s3_proxy.refusing = False
            elif status == 1 and "Cannot reach d after 3 attempts" in said and not self._ledger("started"):
                continue  # a device that has never answered is not waited for
            elif status in (0, 1):
                return status
            else:
                break
        self.wrongs.append(("hang" if status is None else "wrong", f"status {status}: {said[-1500:]}"))
        return status

    def _command(self, arguments, kill_at, killer, log):
        endpoint = f"http://127.0.0.1:{self._s3_proxy.port}"
        env = {**os.environ, **self._s3.env, "AWS_ENDPOINT_URL": endpoint, "AWS_ENDPOINT_URL_S3": endpoint}
        command = [sys.executable, "-m", "orchestrator", *map(str, arguments)]
        deadline = time.monotonic() + HANG_S
        with (
            log.open("wb") as sink,
            subprocess.Popen(command, cwd=ROOT, env=env, stdout=sink, stderr=sink) as run,
        ):
            while run.poll() is None:
                self._keep_a_fault_armed()
                if self._s3_will_fail and self._proxy.bytes["down"]:  # after the check of the destination
                    self._s3_proxy.refusing, self._s3_will_fail = True, False
                    self._s3_proxy.cut_all()
                    self._note("S3 went down")
                if kill_at is not None and self._proxy.bytes["down"] >= kill_at:
                    run.send_signal(killer)
                    self._note(f"sent {killer.name} at {self._proxy.bytes}")
                    kill_at = None
                if time.monotonic() > deadline:
                    run.kill()
                    return None, log.read_text()
                time.sleep(0.02)
        self._keep_a_fault_armed()
        return run.returncode, log.read_text()

    def _keep_a_fault_armed(self):
        if self._armed and self._proxy.faults > LINK_FAULTS - self._links_left - 1:
            self.faults[f"connection {self._armed}"] += 1
            self._note(f"the {self._armed} struck, seen at {self._proxy.bytes}")
            self._armed = None
        if self._armed is None and self._links_left:
            self._links_left -= 1
            self._armed = self._random.choice(("cut", "cut", "stall"))
            direction, span = self._random.choice(
                (("down", 8000), ("down", 8000), ("up", 20_000), ("up", 240_000))
            )
            after_bytes = self._random.randrange(span)
            self._note(f"armed a {self._armed} {after_bytes} bytes {direction} from {self._proxy.bytes}")
            self._proxy.arm(self._armed, direction, after_bytes)

    def _launches(self):
        return sorted(path.parent for path in self._out.glob("cases/*/raw/timing-*/outcome.json"))

    def _ledger(self, name):
        return [
            line.split() for line in self._device.run(f"cat {self._workdir}/{name}", 120).stdout.splitlines()
        ]

    def _check_stored(self):
        now = {path: path.read_bytes() for launch in self._launches() for path in launch.iterdir()}
        self.wrongs += [
            ("lost", f"{path} changed") for path, old in self._stored.items() if now.get(path) != old
        ]
        self._stored = now

    def _check_figures(self, exit_status):
        launches, started = self._launches(), self._ledger("started")
        finished = {fields[0]: fields[1:] for fields in self._ledger("finished")}
        if len(started) > len(launches) + self._may_repeat:
            self.wrongs.append(("lost", f"{len(started)} launches ran, but {len(launches)} are stored"))
        medians, was_killed = [], False
        for launch in launches:
            status, *sums = finished.get(json.loads((launch / "job.json").read_text())["id"], ["unfinished"])
            outcome = json.loads((launch / "outcome.json").read_text())
            self._expect(str(outcome["exit_status"]) == status, f"{launch} really ended with {status}")
            if status != "0":
                was_killed = True
                self.faults["runner killed"] += 1
                self._expect(outcome["status"] != "ok" and outcome["signal"], f"{launch} names no signal")
                continue
            self._expect(
                sums[::2] == [_sha256(self._model), _sha256(launch / "result.json")], f"{launch} differs"
            )
            medians.append(
                statistics.median(json.loads((launch / "result.json").read_text())["latency_ns"]) / 1e6
            )

        document = json.loads((self._out / "result.json").read_text())
        [result] = document["results"]
        expected = ("failed", 1) if was_killed else ("ok", 0)
        self._expect((result["status"], exit_status) == expected, f"{exit_status}, {result['error']}")
        if not was_killed and len(medians) != LAUNCHES:
            self.wrongs.append(("lost", f"only {len(medians)} launches are stored"))
        reported = (result["latency_ms"] or {}).get("median")
        is_true = abs(reported - statistics.median(medians)) < 1e-6 if reported and medians else was_killed
        self._expect(is_true and (medians or not reported), f"it reports {reported} ms of {medians}")
        self._check_upload(document["run_id"])

    def _check_upload(self, run_id):
        client, prefix = self._s3.client(), f"{self._identity}/{run_id}"
        try:
            client.head_object(Bucket=self._s3.bucket, Key=f"{prefix}/manifest.json")
            uploaded = client.get_object(Bucket=self._s3.bucket, Key=f"{prefix}/result.json")["Body"].read()
        except client.exceptions.ClientError as error:
            self.wrongs.append(("lost", f"the upload is incomplete: {error}"))
        else:
            self._expect(uploaded == (self._out / "result.json").read_bytes(), "S3 holds another result")

    def _check_leftovers(self):
        """Where faults kept the release from the device, its keeper has until the lease's end."""
        lease = f"ptebench-lease.{hashlib.sha256(self._identity.encode()).hexdigest()[:16]}"
        ours = "|".join(
            f"[{name[0]}]{name[1:]}" for name in (lease, self._identity)
        )  # never this script itself
        leases = "/tmp/ptebench-lease.* /data/local/tmp/ptebench-lease.*"
        places = f"/proc/[0-9]*/cwd {leases} {self._workdir}/*/jobs/*"
        script = f"ls -ld {places} | grep -E '{ours}'; grep -lE '{ours}' /proc/[0-9]*/cmdline | grep -v /$$/"
        deadline = time.monotonic() + 3 * LEASE_S
        while (left := self._device.run(script, 120).stdout) and time.monotonic() < deadline:
            time.sleep(1)
        if left:
            self.wrongs.append(("left", left))

    def _expect(self, condition, otherwise):
        if not condition:
            self.wrongs.append(("wrong", otherwise))


def _sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()
