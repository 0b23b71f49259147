"""A device under test, and a stand-in runner that does whatever a test's shell script says."""

import base64
import os
import time
from dataclasses import replace
from pathlib import Path
from shlex import quote

from device_agents.bundle import RunnerBundle
from device_agents.contract import Batch, Job, Monitor
from device_agents.host.files import HostFile
from device_agents.registry import open_agent

STAND_IN = r"""#!/bin/sh
IFS= read -r job <"$1"
field() { value=${job#*\"$1\": \"}; value=${value%%\"*}; }
finish() { field id; echo "{\"id\": \"$value\", \"status\": \"ok\"}" >result.json; }
field script
eval "$(echo "$value" | base64 -d)"
"""


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def stand_in_runner(folder, arch, **described):
    program = Path(folder) / "stand-in"
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(STAND_IN)
    program.chmod(0o755)
    files = {program.name: HostFile.of(program)}
    return RunnerBundle(program.parent, "host", arch, "1.6.0", files, {"default": program.name}, **described)


class Listener(Monitor):
    def __init__(self):
        self.phases = []
        self.transfers = []

    def phase(self, text):
        self.phases.append(text)

    def transfer(self, done_bytes, total_bytes):
        self.transfers.append((done_bytes, total_bytes))


class Rig:
    """Opens agents on one device, and closes them all at the test's end."""

    def __init__(self, spec, folder, arch):
        self.spec = spec
        self.folder = folder
        self.listener = Listener()
        self.runner = stand_in_runner(folder / "runner's $(folder)", arch)
        self._agents = []

    def open(self, **options):
        spec = replace(self.spec, options={**self.spec.options, **options})
        self._agents.append(open_agent(spec, self.listener))
        return self._agents[-1]

    def hold(self, **options):
        agent = self.open(**options)
        agent.acquire("a test")
        return agent

    def close(self):
        for agent in self._agents:
            agent.close()

    def file(self, content, name=None):
        path = self.folder / (name or os.urandom(4).hex())
        path.write_bytes(content)
        return HostFile.of(path)

    def job(self, script, **changes):
        """In `script`, `finish` writes a good result, and `field KEY` puts a job's text into `$value`."""
        job_id = os.urandom(6).hex()
        spec = {"script": base64.b64encode(script.encode()).decode()}
        (self.folder / job_id).mkdir()
        return replace(Job(job_id, self.runner, {}, spec, 60, self.folder / job_id), **changes)

    def launch(self, agent, script, **changes):
        """Returns the outcome, and the folder that was pulled."""
        job = self.job(script, **changes)
        [outcome] = agent.execute(Batch([job]))
        return outcome, job.out_dir


def is_alive(shell, pid):
    """A zombie, which only waits for a parent to notice it, has no working folder."""
    return shell.run(f"test -e {quote(f'/proc/{int(pid)}/cwd')}").status == 0
