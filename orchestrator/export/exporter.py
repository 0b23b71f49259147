"""Runs an export in a subprocess, unless the cache holds it."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import Problem, UsageError
from device_agents.lifeline import tied
from device_agents.ownership.cache import claim, publish, workspace
from device_agents.redaction import output_without_secrets
from orchestrator.export import cache
from orchestrator.export.progress import follow
from orchestrator.export.request import ExportRequest
from orchestrator.export.sidecars import MODEL, Sidecars

REQUEST = "request.json"
REPORT = "report.json"


def cached_export(request: ExportRequest, say: Callable[[str], None], etrecord: bool = False) -> Path | None:
    """Says that the model comes from the cache, or why the one there does not serve."""
    found = cache.find(request, etrecord)
    if found.model:
        doubt = f"; {found.note}" if found.note else ""
        say(f"Taking {request} from the cache (--force exports it again){doubt}")
    elif found.note:
        say(f"{request} needs a new export: {found.note}")
    return found.model


def export(
    request: ExportRequest, say: Callable[[str], None], force: bool = False, etrecord: bool = False
) -> Path:
    """The model's path in the cache, with its sidecars beside it."""
    request.check()
    try:
        if not force and (model := cached_export(request, say, etrecord)):
            return model
        _check_installed(request)
        return _export_once(request, say, etrecord)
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


def _export_once(request: ExportRequest, say: Callable[[str], None], etrecord: bool) -> Path:
    from filelock import FileLock

    began = time.time_ns()
    say(f"Exporting {request}")
    with FileLock(claim(cache.EXPORTS) / f".{cache.key_of(request)}.lock"):
        if model := cache.find(request, etrecord, since_ns=began).model:
            return model  # another run has just made it
        with workspace(cache.EXPORTS) as work:
            (work / REQUEST).write_text(json.dumps({**asdict(request), "etrecord": etrecord}))
            return cache.keep(request, work, _run_worker(request, work, say)["read"])


def _run_worker(request: ExportRequest, work: Path, say: Callable[[str], None]) -> Json:
    log = Sidecars(work / MODEL).log
    # The worker starts in another folder, where a relative PYTHONPATH would mean something else.
    search = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    with (
        log.open("wb") as stream,
        tied(
            [sys.executable, "-P", "-m", "orchestrator.export.worker", str(work)],
            cwd=request.source.folder,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(search), "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=subprocess.STDOUT,
        ) as worker,
    ):
        status = follow(worker, work, say)
    log.write_text(output_without_secrets(log.read_text(errors="replace")))
    report: Json = json.loads((work / REPORT).read_bytes()) if (work / REPORT).exists() else {}
    if "read" in report:
        return report
    kept = publish(log, work.with_name(f"{cache.key_of(request)}.failed.log"))
    cause = output_without_secrets(report.get("error") or _describe_exit(status))
    raise UsageError(
        f"Cannot export {request}: {cause}",
        f"{report.get('remedy', '')} The log is {kept}".strip().replace("\n The", "\nThe"),
    )


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"the export's process ended early, with status {status}"
    hint = ", probably for lack of memory" if status == -signal.SIGKILL else ""
    return f"the export's process was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
