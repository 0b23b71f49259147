"""Tiny real models, exported once and cached.

A model is a function marked `@model` in a file here. A file's models are exported together, as importing
torch is the slow part. `export_all` makes those of the files named `*_models.py`, side by side.
Each model gets a folder of its own, with `NAME.pte` and whatever else belongs beside it.
"""

import ast
import hashlib
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

HERE = Path(__file__).parent
ROOT = HERE.parents[2]


def model_path(name):
    source = _sources_by_model()[name]
    path = _folder(source) / name / f"{name}.pte"
    if not path.exists():
        with _lock(source):
            if not path.exists():
                errors = _export([source])
                assert path.exists(), f"{path.name} did not export:\n{errors[-6000:]}"
    return path


def export_all():
    sources = sorted(HERE.glob("*_models.py"))
    with ExitStack() as locks:
        for source in sources:
            locks.enter_context(_lock(source))
        _export(sources)


def _lock(source):
    _cache().mkdir(parents=True, exist_ok=True)
    return FileLock(_cache() / f"{source.stem}.lock")


def _cache():
    return Path(os.environ.get("PTEBENCH_CI_CACHE") or ROOT / ".cache").absolute() / "zoo"


@cache
def _folder(source):
    recipe = source.read_bytes() + (HERE / "exporting.py").read_bytes()
    digest = hashlib.sha256(recipe + f"{version('torch')} {version('executorch')}".encode())
    return _cache() / f"{source.stem}-{digest.hexdigest()[:12]}"


@cache
def _sources_by_model():
    sources = {}
    for source in [*HERE.glob("*_models.py"), *HERE.glob("*_bench.py")]:
        for node in ast.parse(source.read_bytes()).body:
            if "model" in map(ast.unparse, getattr(node, "decorator_list", ())):
                assert node.name not in sources, f"two models are called {node.name}"
                sources[node.name] = source
    return sources


def _export(sources):
    tasks = [
        f"{source.stem}:{_folder(source) / name}"
        for name, source in _sources_by_model().items()
        if source in sources and not (_folder(source) / name / f"{name}.pte").exists()
    ]
    command = [sys.executable, "-W", "ignore", "-m", "tests.support.zoo.exporting", *tasks]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr if tasks else ""
