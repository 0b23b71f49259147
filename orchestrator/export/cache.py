"""Finished exports, found by what went into them.

Each version of a request's export is an entry that never changes. It records what the export depended on,
and serves for as long as that is the same.
"""

import functools
import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from device_agents.contract import Json
from device_agents.host.cache_use import mark_used
from device_agents.host.files import HostFile
from device_agents.ownership.cache import publish, store
from orchestrator.backends import BY_NAME
from orchestrator.export import dependencies, hub
from orchestrator.export.request import ExportRequest
from orchestrator.export.sample_files import content_of
from orchestrator.export.sidecars import MODEL, Sidecars

EXPORTS = "exports"
ENTRY = "entry.json"
LIBRARIES = ("executorch", "torch", "torchao", "transformers", "timm")
RECIPE = 5  # raise it when the worker would write other files for the same request


@dataclass(frozen=True)
class Found:
    model: Path | None = None
    note: str | None = None  # why the newest entry does not serve, or what is in doubt about the model


@dataclass(frozen=True)
class Task:
    """Other work on a request's model, whose result is cached as an export is."""

    worker: str  # the module in `worker` that does it
    doing: str
    path: Path  # what it reads
    identity: Callable[[], list[str]]  # of that, as it is now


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


def key_of(request: ExportRequest, task: Task | None = None) -> str:
    source = request.source
    identity: list[object] = [RECIPE, library_versions(), request.backend, request.dtype, request.quantize]
    identity += [request.context_length, request.shape, request.keep, request.soc, *request.lengths]
    identity += BY_NAME[request.backend].tool_versions().items()
    identity.append(request.calibration and content_of(Path(request.calibration)))
    identity.append(task and [task.worker, *task.identity()])
    identity.append(HostFile.of(source.path).sha256 if source.kind == "pt2" else str(source))
    if source.kind == "module":
        identity.append(os.environ.get("PYTHONPATH"))
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]


def find(
    request: ExportRequest, etrecord: bool = False, since_ns: int = 0, task: Task | None = None
) -> Found:
    """The newest whole model, stored after `since_ns`, that an export would make again."""
    entries = sorted((store() / EXPORTS).glob(f"{key_of(request, task)}@{'[0-9]' * 19}"), reverse=True)
    entries = [entry for entry in entries if int(entry.name.partition("@")[2]) > since_ns]
    commit = hub.commit_of(request.source) if entries and request.source.kind == "hub" else None
    obstacles = []
    for entry in entries:
        with suppress(OSError, ValueError, KeyError, TypeError):
            if obstacle := _obstacle(entry, request, commit and commit.id, etrecord):
                obstacles.append(obstacle)
                continue
            mark_used(entry)
            doubt = "the Hub did not say whether it has a newer revision"
            return Found(entry / MODEL, doubt if commit and not commit.is_current else None)
    return Found(note=next(iter(obstacles), None))


def keep(request: ExportRequest, finished: Path, read: Json, task: Task | None = None) -> Path:
    """Turns a worker's folder into an entry, and returns its model."""
    written = {path.name: dependencies.fingerprint(path) for path in finished.iterdir() if path.is_file()}
    # The worker's environment is not quite this one, and its code may have changed it.
    read = {**read, "variables": dependencies.hashed_variables(read["variables"])}
    (finished / ENTRY).write_text(json.dumps({"read": read, "written": written}))
    return publish(finished, store() / EXPORTS / f"{key_of(request, task)}@{time.time_ns():019}") / MODEL


def sources_of(model: Path, folder: Path) -> list[Path]:
    """The files that a cached export read, as seen from the folder of its source."""
    return [folder / name for name in json.loads(model.with_name(ENTRY).read_bytes())["read"]["files"]]


def _obstacle(entry: Path, request: ExportRequest, commit: str | None, etrecord: bool) -> str | None:
    record, sidecars = json.loads((entry / ENTRY).read_bytes()), Sidecars(entry / MODEL)
    if changed := next(dependencies.changes(record["read"], Path(request.source.folder)), None):
        return f"{changed} has changed"
    if next(dependencies.changed_files(record["written"], entry), None):
        return "the cached export is damaged"
    if commit and json.loads(sidecars.metadata.read_bytes())["revision"] != commit:
        return f"the model is now at revision {commit[:12]}"
    if etrecord and not sidecars.etrecord.exists():
        return "the cached export has no ETRecord, which --no-etrecord does without"
    return None
