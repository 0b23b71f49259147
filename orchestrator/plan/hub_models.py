"""A ready model from the Hugging Face Hub, with the files that go with it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from device_agents.errors import Problem
from orchestrator.export.sidecars import Sidecars
from orchestrator.formats.bundled import is_bundled
from orchestrator.formats.pte import check_program, read_data_keys
from orchestrator.formats.tokenizer import OTHER_TOKENIZERS, TOKENIZER
from orchestrator.plan.workload import Say, Supply, Workload
from orchestrator.storage.hub import HubFile, files_of

_PREPROCESSOR = "preprocessor_config.json"


def from_hub(file: HubFile, like: Workload) -> Workload:
    # Even a pinned file that the cache holds is fetched, since what goes with it may not have arrived.
    supply = Supply(file, str(file), lambda: None, partial(fetch, file))
    return replace(like, path=Path(file.path.name), supply=supply, exists=False)


def fetch(file: HubFile, say: Say) -> Path:
    if file.downloaded() is None:
        say(f"Downloading {file}")
    if (model := file.download()) is None:
        raise file.absent()
    file = file.pinned(model)
    repository = _Repository(file)
    if not is_bundled(model):
        _fetch_weights(repository, set(check_program(model).external_tensors), say)
    own, folder = Sidecars(Path(file.name)), Path(file.name).parent
    if repository.first([own.metadata]):
        for sidecar in (own.inputs, own.outputs, own.examples, own.origins):
            repository.first([sidecar])
    tokenizers = (place / name for name in (TOKENIZER, *OTHER_TOKENIZERS) for place in (folder, Path()))
    repository.first([own.tokenizer, *tokenizers])
    repository.first([folder / _PREPROCESSOR, Path(_PREPROCESSOR)])
    return model


class _Repository:
    def __init__(self, model: HubFile) -> None:
        self.model = model
        self.names = files_of(model.repository, model.revision)

    def first(self, paths: Iterable[Path]) -> Path | None:
        """Downloads the first that it has."""
        files = (replace(self.model, name=path.as_posix()) for path in dict.fromkeys(paths))
        return next(filter(None, map(self._download, files)), None)

    def _download(self, file: HubFile) -> Path | None:
        if self.names is not None:
            return file.download() if file.name in self.names else None
        # Offline, say. What is needed and absent is named by whatever needs it.
        with suppress(Problem):
            return file.download()
        return None


def _fetch_weights(repository: _Repository, needed: set[str], say: Say) -> None:
    """The model's namesake, and if that is not enough all beside it, so that a tie between them shows."""
    model = Path(repository.model.name)
    if needed and (namesake := repository.first([model.with_suffix(".ptd")])):
        needed -= read_data_keys(namesake).keys()
    for path in map(Path, repository.names or () if needed else ()):
        if path.suffix == ".ptd" and path.parent == model.parent:
            if replace(repository.model, name=path.as_posix()).downloaded() is None:
                say(f"Downloading {path}, which may hold its weights")
            repository.first([path])
