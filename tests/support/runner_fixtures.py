"""The real runner, driven by job files with no agent in between."""

import itertools
import json
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from device_agents.build.wheel_runner import host_runner
from device_agents.contract import Monitor
from device_agents.errors import UsageError
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from orchestrator.formats.pte import check_program


@dataclass
class Ran:
    status: int
    folder: Path
    result: dict

    def output(self, index=0):
        described = self.result["outputs"][index]
        raw = (self.folder / described["file"]).read_bytes()
        if described["dtype"] == "bfloat16":
            return (np.frombuffer(raw, np.uint16).astype(np.uint32) << 16).view(np.float32)
        return np.frombuffer(raw, described["dtype"]).reshape(described["shape"])


@pytest.fixture(scope="session")
def host_bundle():
    return host_runner(DEFAULT_EXECUTORCH, Monitor())


@pytest.fixture
def run_job(host_bundle, tmp_path):
    """Runs a brief job on a model and the .ptd files beside it. `tensors` are arrays or None, in order."""
    numbers = itertools.count()

    def run(model, *, tensors=(), bundle=host_bundle, status=0, **keys):
        folder = tmp_path / f"job {next(numbers)} é"
        folder.mkdir()
        files = {
            "model": str(model),
            **{f"data.{path.stem}": str(path) for path in model.parent.glob("*.ptd")},
        }
        inputs = []
        for index, tensor in enumerate(tensors):
            role = f"input.{index}"
            if tensor is not None:
                (folder / role).write_bytes(tensor.tobytes())
                files[role] = role
            inputs.append(
                None if tensor is None else {"role": role, "dtype": tensor.dtype.name, "shape": tensor.shape}
            )
        job = {"id": "a job", "files": files, "inputs": inputs, "threads": 1, "warmup": 1, "iterations": 12}
        with suppress(UsageError):  # some tests give a damaged model
            program = check_program(model)
            job |= {"operators": program.operators, "backends": program.backends}
        (folder / "job.json").write_text(json.dumps({**job, "save_outputs": True, **keys}))

        done = subprocess.run([*bundle.command(str(bundle.root)), folder / "job.json"], capture_output=True)
        assert done.returncode == status, done.stderr.decode(errors="replace")
        result = json.loads((folder / "result.json").read_text(), parse_constant=pytest.fail)
        assert (result["id"], result["status"]) == ("a job", "error" if status else "ok")
        return Ran(done.returncode, folder, result)

    return run
