"""Tiny real models, exported once and cached.

A model is a function marked `@model` in a file here. The files named `*_models.py` are all exported
together, as importing torch is the slow part; one named `*_bench.py` only when a model in it is asked for.
Each model gets a folder of its own, with `NAME.pte` and whatever else belongs beside it.
"""

import ast
import hashlib
import os
import subprocess
import sys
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
        _cache().mkdir(parents=True, exist_ok=True)
        with FileLock(_cache() / "lock"):
            if not path.exists():
                _export({source, *HERE.glob("*_models.py")}, path)
    return path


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
    # `quantized_kernels` leaves torch unable to quantize the models after it, so its file comes last.
    for source in sorted([*HERE.glob("*_models.py"), *HERE.glob("*_bench.py")], key=_export_order):
        for node in ast.parse(source.read_bytes()).body:
            if "model" in map(ast.unparse, getattr(node, "decorator_list", ())):
                assert node.name not in sources, f"two models are called {node.name}"
                sources[node.name] = source
    return sources


def _export_order(source):
    return source.stem == "runner_models", source.stem


def _export(sources, wanted):
    tasks = [
        f"{source.stem}:{_folder(source) / name}"
        for name, source in _sources_by_model().items()
        if source in sources and not (_folder(source) / name / f"{name}.pte").exists()
    ]
    command = [sys.executable, "-W", "ignore", "-m", "tests.support.zoo.exporting", *tasks]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert wanted.exists(), f"{wanted.name} did not export:\n{done.stderr[-6000:]}"
