"""Checks a model file, and finds the methods to run and the weights that go with it."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from device_agents.errors import UsageError
from device_agents.files import HostFile
from orchestrator.catalogue.text import nearest
from orchestrator.formats.bundled import is_bundled, read_bundled_program
from orchestrator.formats.pte import check_program, read_data_keys
from orchestrator.storage.derived import keep


@dataclass(frozen=True)
class CheckedModel:
    path: Path
    methods: Sequence[str]
    getters: Sequence[str]
    operators: Sequence[str]
    backends: Sequence[str]
    files: dict[str, HostFile]

    @classmethod
    def read(cls, path: Path) -> "CheckedModel":
        program = keep(read_bundled_program(path), ".pte").path if is_bundled(path) else path
        summary = check_program(program)
        data = _data_files(path, set(summary.external_tensors))
        files = {f"data.{index}": HostFile.of(file) for index, file in enumerate(data)}
        files = {"model": HostFile.of(program), **files}
        return cls(path, summary.methods, summary.getters, summary.operators, summary.backends, files)

    def select(self, wanted: Sequence[str]) -> list[str]:
        if not wanted:
            computing = [method for method in self.methods if method not in self.getters]
            return ["forward"] if "forward" in self.methods else computing or list(self.methods)
        selected: list[str] = []
        for pattern in wanted:
            matches = [pattern] if pattern in self.methods else fnmatch.filter(self.methods, pattern)
            if not matches:
                listing = f"Its methods are: {', '.join(self.methods)}."
                hint = f"{nearest(pattern, self.methods)} {listing}".strip()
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
