"""Gets a job's files to the device, and what it wrote back to the host."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from device_agents import ownership
from device_agents.contract import Job
from device_agents.errors import DeviceError
from device_agents.host.files import HostFile
from device_agents.shell.download import choose


@dataclass(frozen=True)
class Staged:
    """Where the device finds a job's runner and files."""

    runner: str
    files: dict[str, str]


class Storage(Protocol):
    def stage(self, jobs: Sequence[Job]) -> list[Staged]: ...

    def listing_script(self, folders: Sequence[str]) -> str:
        """Runs in a finished launch's folder, and prints what `collect` needs."""

    def collect(self, launch: str, listing: str, out_dirs: Sequence[Path]) -> list[list[str]]:
        """Bring folder `launch/N` into `out_dirs[N]`. Returns, for each, the files too large to bring."""

    def trim(self) -> None:
        """Bring the cache under its limit."""


class InPlace:
    """For `local`: files are used where they lie, and results are moved."""

    def __init__(self, pull_limit: int) -> None:
        self._pull_limit = pull_limit
        self._first_seen: dict[HostFile, int] = {}

    def stage(self, jobs: Sequence[Job]) -> list[Staged]:
        for job in jobs:
            for file in job.files.values():
                self._check_unchanged(file)
        return [
            Staged(str(job.runner.root), {role: str(file.path) for role, file in job.files.items()})
            for job in jobs
        ]

    def listing_script(self, folders: Sequence[str]) -> str:
        return ":"

    def collect(self, launch: str, listing: str, out_dirs: Sequence[Path]) -> list[list[str]]:
        return [self._move(Path(launch, str(index)), out_dir) for index, out_dir in enumerate(out_dirs)]

    def trim(self) -> None:
        """Nothing is cached."""

    def _move(self, folder: Path, out_dir: Path) -> list[str]:
        paths = [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
        regular = [path for path in paths if path.is_file() and not path.is_symlink()]
        sizes = {str(path.relative_to(folder)): path.stat().st_size for path in regular}
        wanted, too_large = choose(sizes, self._pull_limit)
        for name in wanted:
            (out_dir / name).parent.mkdir(parents=True, exist_ok=True)
            ownership.move(folder / name, out_dir / name, inside=out_dir)
        return too_large

    def _check_unchanged(self, file: HostFile) -> None:
        """The result names the file by its hash, so a file rewritten meanwhile must not be measured."""
        try:
            status = file.path.stat()
        except OSError as error:
            raise DeviceError(f"Cannot read {file.path}: {error.strerror}") from error
        touched = self._first_seen.setdefault(file, status.st_mtime_ns) != status.st_mtime_ns
        if status.st_size != file.size or (touched and HostFile.of(file.path).sha256 != file.sha256):
            raise changed_during_run(file)
        self._first_seen[file] = status.st_mtime_ns


def free_space(df_output: str) -> int | None:
    """The bytes available, from what `df -Pk` printed."""
    row = re.search(r" \d+ +\d+ +(\d+) +\d+%", df_output)
    return int(row[1]) * 1024 if row else None


def changed_during_run(file: HostFile) -> DeviceError:
    return DeviceError(f"{file.path} changed during the run", "Run again once it is complete.")
