import json
import subprocess

import pytest

from tests.support import simulated_meter
from tests.support.command import started
from tests.support.needs import unavailable


@pytest.fixture
def metered(tmp_path):
    """Runs the real command into `tmp_path/run` beside a simulated meter. Gives its document and summary."""
    trial = subprocess.run([*simulated_meter.PRIVATELY, "mount", "-t", "tmpfs", "tmpfs", "/sys/class"])
    if trial.returncode:
        unavailable("A simulated meter needs a private mount namespace.")

    def run(kind, *args, status=0):
        with started(*args, "--out=run", cwd=tmp_path, prefix=simulated_meter.under(kind)) as process:
            summary, said = process.communicate()
        allowed = status if isinstance(status, tuple) else (status,)
        assert process.returncode in allowed and "Traceback" not in said, summary + said
        return json.loads((tmp_path / "run/result.json").read_text()), " ".join(summary.split())

    return run
