"""Where a case's model came from, so that what the cache has lost since can be made again."""

import os
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.cache_use import mark_used
from device_agents.host.files import HostFile
from device_agents.ownership.cache import STORE, store
from orchestrator.catalogue.samples import DIAGNOSIS, PASS, ROLE
from orchestrator.export.exporter import export
from orchestrator.export.request import ExportRequest
from orchestrator.export.sidecars import Sidecars
from orchestrator.formats.tokenizer import TOKENIZER
from orchestrator.plan.hub_models import fetch
from orchestrator.plan.model import Case
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.quality import samples_of
from orchestrator.plan.workload import Say, Workload
from orchestrator.storage.downloads import Download
from orchestrator.storage.hub import HubFile, places_beside
from orchestrator.tensors.attach import METADATA


def origin_of(workload: Workload) -> Json:
    supplied = workload.supply and workload.supply.identity
    origin: Json = {"path": os.path.abspath(workload.path)}
    if isinstance(supplied, ExportRequest):
        origin["export"] = asdict(supplied)
    elif isinstance(supplied, Download) and supplied.url == supplied.shown:  # any other holds a secret
        origin["url"] = supplied.url
    elif isinstance(supplied, HubFile):
        origin["hub"] = asdict(supplied.pinned(workload.path))
    return origin


class Restorer:
    """Makes each file once, however many cases share it."""

    def __init__(self, say: Say) -> None:
        self._say = say
        self._read = cache(CheckedModel.read)
        self._is_intact = cache(_is_intact)

    def restored(self, case: Case) -> Case:
        """The case, with files of the planned content. Raises `UsageError` where there are none."""
        lost = [
            file for file in (*case.files.values(), *case.attachments.values()) if not self._is_intact(file)
        ]
        for file in lost:
            is_cached = STORE in file.path.parts or ("hub" in case.origin and "snapshots" in file.path.parts)
            if not is_cached and file.path.stem != file.sha256:
                raise _users_file_lost(file.path)
        if not lost:
            return case
        model = self._read(self._model(case))
        attached = model.attach(case.method, case.settings)
        made = [*model.files.values(), *attached.files.values(), *attached.attachments.values()]
        tokenizers = (Sidecars(model.path).tokenizer, *places_beside(model.path, TOKENIZER))
        made += [HostFile.of(path) for path in tokenizers if path.is_file()]
        if PASS in case.job and any(file in lost for file in _of_samples(case)):
            request = ExportRequest.from_json(stored) if (stored := case.origin.get("export")) else None
            given, generates = Path(str(case.settings.samples)), "tokens" in case.job[PASS]
            samples = samples_of(model, case.method, given, request, generates)
            made += [*samples.files.values(), *samples.attachments.values()]
        by_content = {file.sha256: file for file in made}
        if METADATA in case.attachments and METADATA in attached.attachments:
            # It tells when the export was made, so it never comes out the same.
            by_content[case.attachments[METADATA].sha256] = attached.attachments[METADATA]
        if any(file.sha256 not in by_content for file in lost):
            sources = " or ".join(filter(None, (case.model, case.settings.inputs, case.settings.samples)))
            raise UsageError(
                f"The cache has lost files of {case.label}, and {sources} now gives different ones",
                "Undo the change to that, or start a new run.",
            )
        found = {file: by_content[file.sha256] for file in lost}
        return replace(
            case,
            files={role: found.get(file, file) for role, file in case.files.items()},
            attachments={name: found.get(file, file) for name, file in case.attachments.items()},
        )

    def _model(self, case: Case) -> Path:
        origin = case.origin
        path = Path(origin.get("path", case.files["model"].path))
        if path.is_file():
            return path
        if request := origin.get("export"):
            return export(ExportRequest.from_json(request), self._say)
        if file := origin.get("hub"):
            return fetch(HubFile(**file), self._say)
        if url := origin.get("url"):
            return Download.parse(url, url, case.files["model"].sha256).fetch(self._say)
        if STORE not in path.parts:
            raise _users_file_lost(path)
        raise UsageError(
            f"The cache has lost {case.model}, whose address this run does not store",
            "Start a new run. Once that has downloaded the model, this one can be resumed too.",
        )


def _of_samples(case: Case) -> list[HostFile]:
    named = {**case.files, **case.attachments}
    return [file for name, file in named.items() if name.startswith(ROLE) or name == DIAGNOSIS]


def _is_intact(file: HostFile) -> bool:
    for entry in (file.path, file.path.parent):
        if entry.parent.parent == store():
            mark_used(entry)
    return file.path.is_file() and HostFile.of(file.path) == file


def _users_file_lost(path: Path) -> UsageError:
    return UsageError(
        f"{path} has changed or gone since this run began", "Put the same file back, or start a new run."
    )
