"""Collects what a model is built from, each as it was when the model's code first looked."""

import os
import sys
import sysconfig
from pathlib import Path
from typing import Any

from device_agents.contract import Json
from orchestrator.export.dependencies import OBSERVERS, fingerprint, stamp
from orchestrator.export.request import Source, portable_path
from orchestrator.export.worker.causes import is_in_library, is_users_file

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/")
_NOT_SOURCES = (".pyc", ".lock", "/token", "/stored_tokens", "/.netrc")
_OF_A_CHECKPOINT = (".safetensors", ".bin", ".json", ".txt", ".model", ".tiktoken", ".jinja")
_INSTALLED = sysconfig.get_path("purelib")


class Reads:
    def __init__(self, source: Source, work: Path) -> None:
        self.source = source
        self.variables: set[str] = set()
        self._folder = Path(source.folder)
        self._stamps: dict[Path, list[int] | None] = {}
        self._found: dict[str, dict[Path, Any]] = {key: {} for key in OBSERVERS}
        self._work = work
        self._written: set[Path] = set()
        self._earlier_modules = set(sys.modules)

    def note_file(self, path: Path) -> None:
        """One that is about to be read, and may turn out to be absent."""
        if path not in self._stamps and self._may_be_source(path):
            self._stamps[path] = stamp(path)
            if self._stamps[path] is None:
                self.note("kinds", path)

    def note(self, key: str, path: Path) -> None:
        """`key` is one of `OBSERVERS`. Resolving a path looks at every folder above, to no purpose."""
        is_above = key == "kinds" and self._folder.is_relative_to(path)
        if (
            path not in self._found[key]
            and self._may_be_source(path)
            and not (is_above or is_in_library(str(path)))
        ):
            self._found[key][path] = OBSERVERS[key](path)

    def note_written(self, path: Path) -> None:
        self._written.add(path)

    def note_checkpoint(self, folder: Path) -> None:
        """Native code reads most of it, and any further file may change how it loads."""
        self.note("listings", folder)
        for path in folder.iterdir():
            if path.name.endswith(_OF_A_CHECKPOINT):
                self.note_file(path)

    def note_modules(self, with_libraries: bool) -> None:
        """Those imported since the last call."""
        search = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        for name in sys.modules.keys() - self._earlier_modules:
            self._earlier_modules.add(name)
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if isinstance(file, str) and os.path.isabs(file) and (with_libraries or is_users_file(file)):
                self.note_file(Path(file))
                if is_users_file(file) and any(Path(file).is_relative_to(entry) for entry in search):
                    self.variables.add("PYTHONPATH")

    def record(self) -> Json:
        """As `dependencies.changes` takes it, but with only the names of the variables."""
        self.note_modules(with_libraries=False)
        found = {
            key: {path: value for path, value in one.items() if not self._was_temporary(path)}
            for key, one in self._found.items()
        }
        found["files"] = {
            path: self._fingerprint(path)
            for path, first in self._stamps.items()
            if path.is_file() or (first and not path.exists() and not self._was_temporary(path))
        }
        named = {
            key: {portable_path(path, self._folder): value for path, value in one.items()}
            for key, one in found.items()
        }
        # Another checkout would find its own `../lib`, while the path recorded here stays the same.
        looks_outside = any(
            os.path.isabs(name) and not is_in_library(name) for one in named.values() for name in one
        )
        only_for = self.source.folder if looks_outside else None
        return {**named, "variables": sorted(self.variables), "only_for": only_for}

    def _fingerprint(self, path: Path) -> Json:
        """A file that somebody else has changed since it was read matches nothing."""
        if path.is_file() and (stamp(path) == self._stamps[path] or self._was_written(path)):
            return fingerprint(path)
        return {"stamp": None, "sha256": None}

    def _was_written(self, path: Path) -> bool:
        return not self._written.isdisjoint((path, *path.parents))

    def _was_temporary(self, path: Path) -> bool:
        return self._was_written(path) and not os.path.lexists(path)

    def _may_be_source(self, path: Path) -> bool:
        name = str(path)
        if name.startswith(_SYSTEM) or name.endswith(_NOT_SOURCES) or path.is_relative_to(self._work):
            return False
        return name.startswith(_INSTALLED) or not is_in_library(name)
