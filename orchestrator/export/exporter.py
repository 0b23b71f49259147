"""Runs an export in a subprocess, unless the cache holds it."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from device_agents.cache_use import mark_used
from device_agents.contract import Json
from device_agents.errors import Problem, UsageError
from device_agents.redaction import without_secrets
from orchestrator.export import cache
from orchestrator.export.progress import follow
from orchestrator.export.request import ExportRequest
from orchestrator.export.sidecars import MODEL, Sidecars

REQUEST = "request.json"
REPORT = "report.json"


def cached_export(request: ExportRequest) -> Path | None:
    return cache.find(cache.request_folder(request), Path(request.source.folder))


def export(request: ExportRequest, say: Callable[[str], None], force: bool = False) -> Path:
    """The model's path in the cache, with its sidecars beside it."""
    request.check()
    try:
        if not force and (model := cached_export(request)):
            return model
        _check_installed(request)
        return _export_once(request, say, force)
    except OSError as error:
        remedy = "Check its permissions and the free space; $ORCHESTRATE_CACHE moves the cache."
        raise Problem(f"Cannot export {request}: {error}", remedy) from error


def _check_installed(request: ExportRequest) -> None:
    needed = ["torch", "executorch", "torchao"]
    if request.source.kind in ("hub", "hub_folder"):
        needed.append("transformers")
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        from device_agents.installation import install_command

        raise UsageError(
            f"Exporting needs {', '.join(missing)}, which this Python lacks",
            f"Install the export extra: {install_command('export')}",
        )


def _export_once(request: ExportRequest, say: Callable[[str], None], force: bool) -> Path:
    from filelock import FileLock

    requests = cache.request_folder(request)
    requests.mkdir(parents=True, exist_ok=True)
    mark_used(requests)
    say(f"Exporting {request}")
    with FileLock(requests / "lock"):
        if not force and (model := cache.find(requests, Path(request.source.folder))):
            return model  # another run has just made it
        for abandoned in requests.glob("partial-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        work = requests / f"partial-{os.urandom(6).hex()}"
        work.mkdir()
        try:
            return cache.store(work, _run_worker(request, work, say)["read"])
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _run_worker(request: ExportRequest, work: Path, say: Callable[[str], None]) -> Json:
    (work / REQUEST).write_text(json.dumps(asdict(request)))
    log = Sidecars(work / MODEL).log
    # The worker starts in another folder, where a relative PYTHONPATH would mean something else.
    search = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    with log.open("wb") as stream:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "orchestrator.export.worker", str(work)],
            cwd=request.source.folder,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(search), "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=subprocess.STDOUT,
        )
    with worker:
        try:
            status = follow(worker, work, say)
        finally:
            worker.kill()
    log.write_text(without_secrets(log.read_text(errors="replace")))
    report: Json = json.loads((work / REPORT).read_bytes()) if (work / REPORT).exists() else {}
    if "read" in report:
        return report
    kept = log.replace(work.with_name("failed.log"))
    cause = without_secrets(report.get("error") or _describe_exit(status))
    raise UsageError(
        f"Cannot export {request}: {cause}",
        f"{report.get('remedy', '')} The log is {kept}".strip().replace("\n The", "\nThe"),
    )


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"the export's process ended early, with status {status}"
    hint = ", probably for lack of memory" if status == -signal.SIGKILL else ""
    return f"the export's process was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
