"""Finished exports, found by what went into them.

A request's folder holds entries that never change. Each lists the files that its export read, and
serves for as long as they have the same content.
"""

import functools
import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path

from device_agents.cache_use import mark_used
from device_agents.contract import Json
from device_agents.files import HostFile, cache_dir
from orchestrator.export.request import ExportRequest, portable_path
from orchestrator.export.sidecars import MODEL, Sidecars

ENTRY = "entry.json"
LIBRARIES = ("executorch", "torch", "torchao", "transformers", "timm")
RECIPE = 4  # raise it when the worker would write other files for the same request


@functools.cache
def library_versions() -> dict[str, str | None]:
    from importlib import metadata

    versions: dict[str, str | None] = {}
    for name in LIBRARIES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = None
    return versions


def request_folder(request: ExportRequest) -> Path:
    source = request.source
    identity: list[object] = [RECIPE, library_versions(), request.backend, request.dtype, request.quantize]
    identity += [request.context_length, request.shape]
    identity.append(request.calibration and HostFile.of(Path(request.calibration)).sha256)
    identity.append(HostFile.of(source.path).sha256 if source.kind == "pt2" else str(source))
    if source.kind == "module":
        identity.append(os.environ.get("PYTHONPATH"))
    return cache_dir() / "exports" / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]


def find(requests: Path, folder: Path) -> Path | None:
    """The newest whole model in `requests` whose sources, as seen from `folder`, have not changed."""
    for record in sorted(requests.glob(f"[0-9]*/{ENTRY}"), reverse=True):
        try:
            entry = json.loads(record.read_bytes())
            if _unchanged(entry["read"], folder) and _unchanged(entry["written"], record.parent):
                mark_used(requests)
                return record.with_name(MODEL)
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return None


def store(finished: Path, read: Json) -> Path:
    """Turns a worker's folder into an entry, and returns its model."""
    written = fingerprints(Sidecars(finished / MODEL).files, finished)
    (finished / ENTRY).write_text(json.dumps({"read": read, "written": written}))
    mark_used(finished.parent, is_new=True)
    return finished.rename(finished.with_name(str(time.time_ns()))) / MODEL


def fingerprints(paths: Iterable[Path], folder: Path) -> Json:
    return {
        portable_path(path, folder): {"stamp": _stamp(path), "sha256": HostFile.of(path).sha256}
        for path in paths
        if path.is_file()
    }


def _unchanged(recorded: Json, folder: Path) -> bool:
    return all(
        _stamp(folder / name) == file["stamp"] or HostFile.of(folder / name).sha256 == file["sha256"]
        for name, file in recorded.items()
    )


def _stamp(path: Path) -> list[int]:
    """Spares reading a large file again. Unlike the modification time, `ctime` cannot be set back."""
    status = path.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
