"""Real exports for tests, each made once for the content of its sources and of the exporting code.

One process imports torch and lowers a first model, which are the slow parts, and forks for each export.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

from orchestrator.catalogue.settings import Settings
from orchestrator.export.cache import library_versions
from orchestrator.export.exporter import REPORT, REQUEST
from orchestrator.export.request import ExportRequest, Source
from tests.support.command import ROOT
from tests.support.zoo import model_path

_CODE = ("export/**/*.py", "backends/**/*.py", "formats/*.py", "catalogue/shapes.py", "catalogue/text.py")
_KEPT_SECONDS = 7 * 24 * 3600
_SERVER = """
import os, pathlib, sys
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
import gc, torch, transformers.modeling_utils
from orchestrator.export.worker import hugging_face, stages
from orchestrator.export.worker.__main__ import main
from tests.support.zoo.exporting import lower
lower(torch.nn.Linear(2, 2), torch.rand(1, 2), xnnpack=True, etrecord=True)
gc.freeze()
for line in sys.stdin:
    if not os.fork():
        os.chdir(pathlib.Path(line.strip()).parent)
        main(pathlib.Path(line.strip()))
        os._exit(0)
    print(os.wait()[1], file=answers, flush=True)
os._exit(0)
"""


class Exports:
    """`exports["SPEC BACKEND PRECISION [SHAPE [CALIBRATION]]"]` is the folder that the worker filled."""

    def __init__(self, work, files):
        """Each of `files` is a text, or a file or a folder of the zoo, whose path tells its content."""
        identity = json.dumps([_code(), {name: str(content) for name, content in files.items()}])
        self._work = work
        self.folder = _cache() / hashlib.sha256(identity.encode()).hexdigest()[:12]
        with FileLock(_cache() / "lock"):
            if not self.folder.exists():
                _fill(self.folder, files)
            self.folder.touch()

    def __getitem__(self, case):
        return self.of(self.request(case))

    def request(self, case):
        spec, backend, precision, shape, samples = [*case.split(), "-", "-"][:5]
        asked = Settings(shape=shape.strip("-") or None, calibration=samples.strip("-") or None)
        return ExportRequest.in_precision(Source.parse(spec, self.folder), backend, precision, asked)

    def of(self, request, task=None):
        """`task` is a module of the worker, and the file that it reads."""
        stored = json.dumps(asdict(request) | {"task": task})
        work = self.folder / f"export-{hashlib.sha256(stored.encode()).hexdigest()[:12]}"
        with FileLock(work.with_suffix(".lock")):
            if not (work / REPORT).exists():
                shutil.rmtree(work, ignore_errors=True)
                work.mkdir()
                (work / REQUEST).write_text(stored)
                self._work(work)
        return work


def report(work):
    return json.loads((work / REPORT).read_text())


def metadata(work):
    assert "error" not in report(work), report(work)
    return json.loads((work / "model.export.json").read_text())


def checkpoints(model, *names):
    return {name: model_path(model).with_name(name) for name in names}


@pytest.fixture(scope="session")
def exports_of():
    """Takes a project's files by name, and gives its `Exports`. The process starts when one is lacking."""
    servers = []

    def work(folder):
        if not servers:
            env = {**os.environ, "PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            servers.append(subprocess.Popen([sys.executable, "-c", _SERVER], env=env, text=True, **pipes))
        print(folder, file=servers[0].stdin, flush=True)
        assert servers[0].stdout.readline() == "0\n", "the export's process died"

    yield lambda files: Exports(work, files)
    for server in servers:
        server.communicate()


@cache
def _code():
    paths = sorted(path for pattern in _CODE for path in (ROOT / "orchestrator").glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in (*paths, Path(__file__))))
    return digest.hexdigest(), library_versions()


@cache
def _cache():
    folder = Path(os.environ.get("PTEBENCH_CI_CACHE") or ROOT / ".cache").absolute() / "test-exports"
    folder.mkdir(parents=True, exist_ok=True)
    for old in (one for one in folder.iterdir() if time.time() - one.stat().st_mtime > _KEPT_SECONDS):
        shutil.rmtree(old, ignore_errors=True)
    return folder


def _fill(folder, files):
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    for name, content in files.items():
        (partial / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (partial / name).write_text(content)
        else:
            (shutil.copytree if content.is_dir() else shutil.copy)(content, partial / name)
    partial.rename(folder)
