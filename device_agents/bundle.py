"""A built runner: a folder of programs and libraries, described by its `bundle.json`."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from device_agents.errors import UsageError
from device_agents.files import HostFile

MANIFEST = "bundle.json"


@dataclass(frozen=True)
class RunnerBundle:
    root: Path
    flavour: str  # "host", "portable", "android-ndk" or "ios"
    arch: str
    executorch: str
    files: Mapping[str, HostFile]  # by path inside the bundle
    programs: Mapping[str, str]  # "default" and any variants, to paths inside the bundle
    loader: str | None = None  # the bundle's own dynamic loader, if it has one
    alignment: int | None = None  # the smallest segment alignment of its ELF files
    tracer: bool = True  # whether its ExecuTorch was built with the event tracer

    @classmethod
    def load(cls, root: Path) -> "RunnerBundle":
        root = root.absolute()
        try:
            manifest = json.loads((root / MANIFEST).read_bytes())
            files = {
                name: HostFile(root / name, entry["sha256"], entry["size"])
                for name, entry in manifest["files"].items()
            }
            described = ("flavour", "arch", "executorch", "programs", "loader", "alignment", "tracer")
            return cls(root=root, files=files, **{key: manifest[key] for key in described})
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(
                f"{root} is not a runner bundle ({error})", "Write one with `orchestrate runner build`."
            ) from error

    def verify(self) -> None:
        """Raises `UsageError` unless every file is as it was built."""
        remedy = "Copy the whole bundle again, or write a new one with `orchestrate runner build`."
        for name, file in self.files.items():
            if name.startswith("/") or ".." in name.split("/"):
                raise UsageError(f"The runner bundle {self.root} lists {name}, which is outside it", remedy)
            try:
                intact = HostFile.of(file.path) == file
            except OSError as error:
                raise UsageError(
                    f"Cannot read {file.path} of the runner bundle: {error.strerror}", remedy
                ) from error
            if not intact:
                raise UsageError(f"{file.path} has changed since the runner bundle was built", remedy)

    @property
    def sha256(self) -> str:
        listing = "".join(f"{file.sha256} {name}\n" for name, file in sorted(self.files.items()))
        return hashlib.sha256(listing.encode()).hexdigest()

    def command(self, device_root: str, program: str = "default") -> list[str]:
        """The command line that starts `program` from a copy of the bundle; the job file follows."""
        executable = f"{device_root}/{self.programs[program]}"
        if self.loader is None:
            return [executable]
        return [f"{device_root}/{self.loader}", "--library-path", f"{device_root}/lib", executable]
