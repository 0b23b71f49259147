import json
import os
import sys
from pathlib import Path

import pytest


@pytest.fixture
def measure(orchestrate, tmp_path):
    """Runs one model into `tmp_path/run`, and returns its result."""

    def run(*args, **options):
        done = orchestrate(*args, "--out", tmp_path / "run", "--json", **options)
        [result] = json.loads(done.stdout)["results"]
        return result

    return run


@pytest.fixture
def program_on_path(tmp_path):
    """Writes a shell script, and returns the environment in which the local device finds it."""

    def write(name, script):
        path = tmp_path / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return {"PATH": f"{path.parent}{os.pathsep}{os.environ['PATH']}"}

    return write


@pytest.fixture
def fake_simpleperf(program_on_path):
    script = Path(__file__).with_name("fake_simpleperf.py")
    env = program_on_path("simpleperf", f'exec "{sys.executable}" -S -I "{script}" "$@"')
    env["ORCHESTRATE_RUNNER_ENV"] = "FAKE_SIMPLEPERF"
    return lambda **device: {**env, "FAKE_SIMPLEPERF": json.dumps(device)}
