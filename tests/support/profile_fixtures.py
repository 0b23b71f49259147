import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def profiled(zoo, tmp_path_factory):
    """One real run with details and counters. It is shared: copy it before changing it."""
    path, model = tmp_path_factory.mktemp("profiled") / "run", zoo("with_fallbacks")
    flags = "--passes timing,trace,counters --counters task-clock --launches 1 --iterations 20 --threads 1"
    command = [
        sys.executable,
        "-m",
        "orchestrator",
        model,
        *flags.split(),
        "--profile-details",
        "--out",
        path,
    ]
    subprocess.run(command, check=True, cwd=path.parent, env={**os.environ, "PYTHONPATH": str(ROOT)})
    result = json.loads((path / "result.json").read_bytes())["results"][0]
    files = {name: path / relative for name, relative in result["artifacts"].items()}
    return SimpleNamespace(path=path, model=model, result=result, profile=result["profile"], files=files)
