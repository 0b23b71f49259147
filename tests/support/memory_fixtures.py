import json
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from orchestrator import api
from orchestrator.runfolder import RunFolder
from tests.support.memory.runners import build_probe_kernel, wrapped_runner

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class MemoryRun:
    path: Path
    stdout: str

    @property
    def result(self):
        return json.loads((self.path / "result.json").read_text())["results"][0]

    @property
    def memory(self):
        return self.result["memory"]

    @property
    def warnings(self):
        return {warning["code"]: warning for warning in self.result["warnings"]}

    @property
    def folder(self):
        run = RunFolder.open(self.path)
        return run.of(run.plan.cases[0])

    def artifact(self, name):
        return self.path / self.result["artifacts"][name]

    def events(self):
        return list(self.timeline())

    def timeline(self):
        return api.load_run(self.path).results[0].memory_timeline()


@pytest.fixture(scope="session")
def measure_memory(zoo, tmp_path_factory):
    """Runs the memory pass on a zoo model through the real command, once for each set of arguments.

    `program` names one of the runner's programs to use instead, and `probe` what the test kernel does.
    """
    probe_kernel = cache(lambda: build_probe_kernel(tmp_path_factory.mktemp("kernel")))

    @cache
    def measure(model, *flags, program="memory", probe=None, blocks=0):
        folder = tmp_path_factory.mktemp(model)
        if probe or program != "memory":
            preload = {"LD_PRELOAD": probe_kernel(), "PROBE": probe, "PROBE_BLOCKS": blocks} if probe else {}
            flags = (*flags, "--runner", wrapped_runner(folder / "runner", program, **preload))
        command = [sys.executable, "-m", "orchestrator", zoo(model), "--passes", "memory", *flags]
        done = subprocess.run([*command, "--out", folder / "run"], cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return MemoryRun(folder / "run", done.stdout)

    return measure
