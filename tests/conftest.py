import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytest_plugins = [f"tests.support.{path.stem}" for path in sorted((ROOT / "tests/support").glob("*_fixtures.py"))]

os.environ.setdefault("ORCHESTRATE_CACHE", str(ROOT / ".cache/ptebench"))
os.environ.update(AWS_EC2_METADATA_DISABLED="true", ADB_MDNS="0", ADB_EMU="0", ADB_USB="0")


@pytest.fixture
def orchestrate(tmp_path):
    """Runs the real command in the test's own folder, and checks its exit status."""

    def run(*args, status=0, env=None, cwd=tmp_path):
        done = subprocess.run(
            [sys.executable, "-m", "orchestrator", *map(str, args)],
            cwd=cwd,
            env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
        return done

    return run


@pytest.fixture
def samples():
    """Recorded output of real tools, kept beside the checkout."""
    folder = ROOT.parent / "shared/samples"
    if not folder.is_dir():
        pytest.skip("the recorded samples are not beside this checkout")
    return folder
