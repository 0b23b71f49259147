"""Runs an export in a subprocess, unless the cache holds it."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import Problem, UsageError
from device_agents.host.lifeline import tied
from device_agents.host.redaction import output_without_secrets
from device_agents.ownership.cache import claim, publish, workspace
from orchestrator.export import cache, hub
from orchestrator.export.cache import Task
from orchestrator.export.progress import follow
from orchestrator.export.request import ExportRequest
from orchestrator.export.side_by_side import BATCH, cores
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
    with _blaming_the_cache(request):
        if not force and (model := cached_export(request, say, etrecord)):
            return model
        return _work_once(request, say, etrecord)


def derived(request: ExportRequest, task: Task, say: Callable[[str], None]) -> Path:
    """The folder in the cache that holds the task's files."""
    with _blaming_the_cache(request):
        return (cache.find(request, task=task).model or _work_once(request, say, False, task)).parent


@contextmanager
def _blaming_the_cache(request: ExportRequest) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Check its permissions and the free space; $ORCHESTRATE_CACHE moves the cache."
        raise Problem(f"Cannot export {request}: {error}", remedy) from error


def _check_installed(request: ExportRequest) -> None:
    needed = ["torch", "executorch", "torchao"]
    if request.source.kind in ("hub", "hub_folder"):
        needed.append("transformers")
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        from device_agents.host.installation import install_command

        raise UsageError(
            f"Exporting needs {', '.join(missing)}, which this Python lacks",
            f"Install the export extra: {install_command('export')}",
        )


def _work_once(
    request: ExportRequest, say: Callable[[str], None], etrecord: bool, task: Task | None = None
) -> Path:
    if not task:
        hub.offer_ready_files(request.source, say)
    _check_installed(request)
    from filelock import FileLock

    began, key, batch = time.time_ns(), cache.key_of(request, task), BATCH.get()
    say(task.doing if task else f"Exporting {request}")
    with FileLock(claim(cache.EXPORTS) / f".{key}.lock"):
        if model := cache.find(request, etrecord, began, task).model:
            return model  # another run has just made it
        with workspace(cache.EXPORTS) as work:
            order = {
                "etrecord": etrecord,
                "task": task and [task.worker, str(task.path)],
                "room": batch and asdict(batch[0]),
            }
            (work / REQUEST).write_text(json.dumps(asdict(request) | order))
            failure = f"{task.doing} failed" if task else f"Cannot export {request}"
            read = _run_worker(request, work, say, failure, key)["read"]
            if cache.key_of(request, task) != key:
                raise UsageError(f"{failure}: its files changed while they were read", "Repeat the command.")
            return cache.keep(request, work, read, task)


def _run_worker(
    request: ExportRequest, work: Path, say: Callable[[str], None], failure: str, key: str
) -> Json:
    log = Sidecars(work / MODEL).log
    room, stop = BATCH.get() or (None, None)
    threads = {"OMP_NUM_THREADS": str(cores() // room.shares)} if room else {}
    # The worker starts in another folder, where a relative PYTHONPATH would mean something else.
    search = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    with (
        log.open("wb") as stream,
        tied(
            [sys.executable, "-P", "-m", "orchestrator.export.worker", str(work)],
            cwd=request.source.folder,
            env={**threads, **os.environ, "PYTHONPATH": os.pathsep.join(search), "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=subprocess.STDOUT,
        ) as worker,
    ):
        status = follow(worker, work, (lambda line: say(f"{line} ({request})")) if room else say, stop)
    log.write_text(output_without_secrets(log.read_text(errors="replace")))
    report: Json = json.loads((work / REPORT).read_bytes()) if (work / REPORT).exists() else {}
    if "read" in report:
        return report
    kept = publish(log, work.with_name(f"{key}.failed.log"))
    cause = output_without_secrets(report.get("error") or _describe_exit(status))
    raise UsageError(
        f"{failure}: {cause}",
        f"{report.get('remedy', '')} The log is {kept}".strip().replace("\n The", "\nThe"),
    )


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"the export's process ended early, with status {status}"
    hint = ", probably for lack of memory" if status == -signal.SIGKILL else ""
    return f"the export's process was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
