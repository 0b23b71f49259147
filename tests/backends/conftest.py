import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    """The real command, for fixtures that several tests share. Specs are relative to this folder."""

    def run(*words, env=None, status=0):
        out = tmp_path_factory.mktemp("backends") / "run"
        where = ("-o", out / "model.pte", "--no-etrecord") if words[0] == "export" else ("--out", out)
        done = subprocess.run(
            [sys.executable, "-m", "orchestrator", *map(str, (*words, *where))],
            cwd=HERE,
            env={**os.environ, "PYTHONPATH": str(HERE.parents[1]), **(env or {})},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        stored = out / "result.json"
        return SimpleNamespace(
            path=out,
            said=" ".join(done.stdout.split()),
            document=json.loads(stored.read_text()) if stored.exists() else None,
        )

    return run
