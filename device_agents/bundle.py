"""A built runner: a folder of programs and libraries, described by its `bundle.json`."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from device_agents.on_demand import LISTING, Part, read_parts

MANIFEST = "bundle.json"
_REBUILD = "Write one with `orchestrate runner build`."
_FIELD_TYPES: dict[str, tuple[type, ...]] = {
    "flavour": (str,),
    "arch": (str,),
    "executorch": (str,),
    "programs": (dict,),
    "loader": (str, type(None)),
    "alignment": (int, type(None)),
    "tracer": (bool,),
}


@dataclass(frozen=True)
class RunnerBundle:
    root: Path
    flavour: str  # "host", "portable", "android-ndk", "ios" or "ios-simulator"
    arch: str
    executorch: str
    files: Mapping[str, HostFile]  # by path inside the bundle
    programs: Mapping[str, str]  # "default" and any variants, to paths inside the bundle
    loader: str | None = None  # the bundle's own dynamic loader, if it has one
    alignment: int | None = None  # the smallest segment alignment of its ELF files
    tracer: bool = True  # whether its ExecuTorch was built with the event tracer
    parts: tuple[Part, ...] = ()  # what it loads only for a model that calls it
    vendor_paths: Mapping[str, str] = field(default_factory=dict)  # values for the parts' variables
    backends: tuple[str, ...] | None = None  # those for a GPU or an NPU that it has; None if not known

    @classmethod
    def load(cls, root: Path) -> "RunnerBundle":
        root = root.absolute()
        try:
            manifest = json.loads((root / MANIFEST).read_bytes())
            files = {
                name: HostFile(root / name, entry["sha256"], entry["size"])
                for name, entry in manifest["files"].items()
            }
            parts = read_parts(root) if LISTING in files else ()
            named = manifest.get("backends")
            if LISTING in files:
                named = [backend for part in parts for backend in part.backends]
            bundle = cls(
                root=root,
                files=files,
                parts=parts,
                backends=None if named is None else tuple(named),
                **{key: manifest[key] for key in _FIELD_TYPES},
            )
            bundle._check_manifest()
        except OSError as error:
            name = Path(error.filename or MANIFEST).name
            raise UsageError(f"{root} is not a runner bundle: {name}: {error.strerror}", _REBUILD) from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{root / MANIFEST} is damaged ({error!r})", _REBUILD) from error
        return bundle

    def verify(self) -> None:
        """Raises `UsageError` unless every file is as it was built."""
        remedy = "Copy the whole bundle again, or write a new one with `orchestrate runner build`."
        for file in self.files.values():
            try:
                intact = HostFile.of(file.path) == file
            except OSError as error:
                raise UsageError(f"Cannot read {file.path}: {error.strerror}", remedy) from error
            if not intact:
                raise UsageError(f"{file.path} has changed since the runner bundle was built", remedy)

    def make_executable(self) -> None:
        """A zip file, such as a CI artifact, drops the permission."""
        for name in self._executables():
            if not os.access(self.root / name, os.X_OK):
                with suppress(OSError):
                    (self.root / name).chmod(0o755)

    def for_job(self, spec: Mapping[str, Any]) -> "RunnerBundle":
        """Without the parts that the job's model does not call, so that those are never pushed."""
        called = tuple(part for part in self.parts if part.is_called_by(spec))
        unused = {name for part in self.parts if part not in called for name in part.files}
        variables = {part.vendor_variable for part in called}
        return replace(
            self,
            files={name: file for name, file in self.files.items() if name not in unused},
            parts=called,
            vendor_paths={name: path for name, path in self.vendor_paths.items() if name in variables},
        )

    @property
    def sha256(self) -> str:
        listing = "".join(f"{file.sha256} {name}\n" for name, file in sorted(self.files.items()))
        return hashlib.sha256(listing.encode()).hexdigest()

    def command(self, device_root: str, program: str = "default") -> list[str]:
        """The command line that starts `program` from a copy of the bundle; the job file follows."""
        executable, libraries = f"{device_root}/{self.programs[program]}", f"{device_root}/lib"
        variables = [f"{name}={path}" for name, path in self.vendor_paths.items()]
        if self.flavour == "android-ndk":
            # Vendors' backends open their libraries by name, on the CPU and on the DSP.
            variables += [f"LD_LIBRARY_PATH={libraries}", f"ADSP_LIBRARY_PATH={libraries}"]
        loader = [f"{device_root}/{self.loader}", "--library-path", libraries] if self.loader else []
        return [*(["env", *variables] if variables else []), *loader, executable]

    def _executables(self) -> list[str]:
        return [*self.programs.values(), *([self.loader] if self.loader else [])]

    def _check_manifest(self) -> None:
        for key, types in _FIELD_TYPES.items():
            if not isinstance(getattr(self, key), types):
                raise TypeError(f"{key} has the wrong type")
        if "default" not in self.programs or not self.files.keys() >= set(self._executables()):
            raise ValueError("a program is not among the files")
        if any(name.startswith("/") or ".." in name.split("/") for name in self.files):
            raise ValueError("a file is outside the bundle")
