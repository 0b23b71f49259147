"""Checks a model file, and finds the methods to run and the weights that go with it."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.catalogue.settings import Settings
from orchestrator.catalogue.text import nearest
from orchestrator.export.sidecars import Sidecars
from orchestrator.formats.bundled import is_bundled, read_bundled_program
from orchestrator.formats.language_model import LanguageModel, Undrivable, generating_methods, recognise
from orchestrator.formats.program import Program
from orchestrator.formats.pte import EXPORT_AGAIN, ProgramSummary, check_program, read_data_keys, read_program
from orchestrator.plan import bounds
from orchestrator.plan.encoder_inputs import attach_for_generation
from orchestrator.plan.further_examples import attach_further
from orchestrator.storage.derived import keep
from orchestrator.tensors.attach import Attached, attach_inputs, read_metadata


@dataclass(frozen=True)
class CheckedModel:
    path: Path
    summary: ProgramSummary
    files: dict[str, HostFile]

    @classmethod
    def read(cls, path: Path) -> "CheckedModel":
        program = keep(read_bundled_program(path), ".pte").path if is_bundled(path) else path
        summary = check_program(program)
        data = _data_files(path, set(summary.external_tensors))
        files = {f"data.{index}": HostFile.of(file) for index, file in enumerate(data)}
        files = {"model": HostFile.of(program), **files}
        return cls(path, summary, files)

    @cached_property
    def language(self) -> LanguageModel | Undrivable | None:
        return recognise(self._program, self._external_bytes)

    def language_of(self, method: str) -> LanguageModel | None:
        """The generation in which `method` prefills or decodes."""
        return self._generating.get(method)

    @cached_property
    def _generating(self) -> dict[str, LanguageModel]:
        return generating_methods(self._program, self._external_bytes)

    @cached_property
    def _program(self) -> Program:
        return read_program(self.files["model"].path)

    @property
    def _external_bytes(self) -> int:
        return sum(file.size for role, file in self.files.items() if role != "model")

    @cached_property
    def export_record(self) -> Json:
        """Empty unless `orchestrate export` made this very file."""
        path = Sidecars(self.path).metadata
        metadata = read_metadata(path) if path.is_file() else {}
        return metadata if metadata.get("sha256") == self.files["model"].sha256 else {}

    def check_runs(self, method: str, settings: Settings) -> None:
        """Refuses what the runtime would. A runner of the user's own may have been built for old programs."""
        if self.summary.inline_constants and not settings.runner:
            raise UsageError(
                f"{self.path} is too old: it stores its constants inline, which today's runtime refuses",
                EXPORT_AGAIN,
            )
        if (place := self.summary.valueless_inputs.get(method)) is not None:
            raise UsageError(
                f"Input {place} of `{method}` in {self.path} has no value: "
                "it is an int that was marked dynamic, which ExecuTorch cannot run",
                "Export it again with that argument fixed, or as a tensor.",
            )

    def attach(self, method: str, settings: Settings) -> Attached:
        if isinstance(found := self.language, LanguageModel):
            return attach_for_generation(self.path, self.files["model"], found, method, settings)
        record = self.export_record
        if further := attach_further(self.path, record, self._program.methods[method], settings):
            return further
        attached = attach_inputs(self.path, self.files["model"], method, settings)
        if record.get("input_dimensions") and method == record.get("method", "forward"):
            bounds.check_dimensions(record, attached.job.get("inputs", ()), self.path)
        return attached

    def largest_shapes(self, method: str) -> str | None:
        return bounds.largest_shapes(self._program.methods[method])

    def select(self, wanted: Sequence[str]) -> list[str]:
        methods = self.summary.methods
        if not wanted:
            computing = [method for method in methods if method not in self.summary.getters]
            if "forward" not in methods and isinstance(found := self.language, LanguageModel):
                computing = [method for method in computing if method not in found.helpers]
                computing.sort(key=lambda method: not (found.encoder and found.encoder.name == method))
            return ["forward"] if "forward" in methods else computing or list(methods)
        selected: list[str] = []
        for pattern in wanted:
            matches = [pattern] if pattern in methods else fnmatch.filter(methods, pattern)
            if not matches:
                listing = f"Its methods are: {', '.join(methods)}."
                hint = f"{nearest(pattern, methods)} {listing}".strip()
                raise UsageError(f"{self.path} has no method {pattern!r}", hint)
            selected += matches
        return list(dict.fromkeys(selected))


def _data_files(model: Path, needed: set[str]) -> list[Path]:
    """Two models' weights can share their keys, so the model's namesake wins and a tie is refused."""
    if not needed:
        return []
    namesake = model.with_suffix(".ptd")
    chosen = []
    if namesake.is_file():
        chosen.append(namesake)
        needed = needed - read_data_keys(namesake).keys()
    holders: dict[str, Path] = {}
    unreadable = []
    for candidate in sorted(model.parent.glob("*.ptd")) if needed else ():
        try:
            keys = needed & read_data_keys(candidate).keys()
        except UsageError as error:
            unreadable.append(error.message)
            continue
        for key in keys:
            if holders.setdefault(key, candidate) != candidate:
                raise UsageError(
                    f"Both {holders[key].name} and {candidate.name} hold weights that {model} needs",
                    f"Name the right one {namesake.name}, or move the other away.",
                )
    if missing := sorted(needed - holders.keys()):
        cause = f"{model} keeps weights in a .ptd file, and none beside it holds {missing[0]!r}"
        raise UsageError(
            "; ".join([cause, *unreadable]), f"Put the exported .ptd beside it, as {namesake.name}."
        )
    return chosen + sorted(set(holders.values()))
