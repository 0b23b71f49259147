"""Pulls files from a device that is not trusted with names, sizes or contents."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from device_agents import ownership
from device_agents.errors import TransportError
from device_agents.shell.lease import Lease, LeaseLost

MOST_FILES = 4096
FILES_PER_CALL = 32


@dataclass(frozen=True)
class RemoteFile:
    source: str
    target: Path
    size: int
    sha256: str


def is_safe(name: str) -> bool:
    """Whether a relative path stays inside the folder that it is joined to."""
    parts = name.split("/")
    fits = len(parts) <= 8 and all(0 < len(part.encode(errors="replace")) <= 200 for part in parts)
    return (
        fits and name.isprintable() and not re.search("[\\\\\ufffd]", name) and not {".", ".."} & set(parts)
    )


def choose(sizes: Mapping[str, int], limit: int) -> tuple[list[str], list[str]]:
    """The files to bring and those that don't fit. Small ones go first: a huge dump never costs the log."""
    wanted: list[str] = []
    too_large = []
    for name in sorted(filter(is_safe, sizes), key=sizes.__getitem__):
        if sizes[name] <= limit and len(wanted) < MOST_FILES:
            wanted.append(name)
            limit -= sizes[name]
        else:
            too_large.append(name)
    return wanted, too_large


def plan_download(
    launch: str, listing: str, out_dirs: Sequence[Path], limit: int
) -> tuple[list[RemoteFile], list[list[str]]]:
    """What to pull of the folders that `list_files` listed, and for each folder what is too large."""
    hashes = {name: digest for digest, name in re.findall(r"^([0-9a-f]{64}) [ *](.+)$", listing, re.M)}
    sizes = {name: int(size) for size, name in re.findall(r"^ *(\d{1,18}) (.+)$", listing, re.M)}
    files, left_behind = [], []
    for index, out_dir in enumerate(out_dirs):
        prefix = f"{index}/"
        own = {
            name.removeprefix(prefix): sizes[name]
            for name in sizes.keys() & hashes
            if name.startswith(prefix)
        }
        wanted, too_large = choose(own, limit)
        folders = {str(parent) for name in wanted for parent in Path(name).parents}
        files += [
            RemoteFile(f"{launch}/{prefix}{name}", out_dir / name, own[name], hashes[prefix + name])
            for name in wanted
            if name not in folders
        ]
        left_behind.append(too_large)
    return files, left_behind


def download(lease: Lease, files: Sequence[RemoteFile]) -> None:
    try:
        for start in range(0, len(files), FILES_PER_CALL):
            _pull(lease, files[start : start + FILES_PER_CALL])
    except LeaseLost:
        for file in files:  # the launch will be repeated, and must not inherit these
            ownership.remove(file.target, inside=file.target.parent)
        raise


def _pull(lease: Lease, files: Sequence[RemoteFile]) -> None:
    def attempt() -> None:
        receiver = _Receiver(files)
        try:
            with lease.transferring() as moved:

                def sink(chunk: bytes) -> None:
                    receiver.write(chunk)
                    moved()

                lease.link.transport.pull([file.source for file in files], sink)
            receiver.finish()
        finally:
            receiver.discard_partial()

    lease.link.retry(attempt)


class _Receiver:
    """Splits a stream into the listed files. Each gets its name only once its hash is right."""

    def __init__(self, files: Sequence[RemoteFile]) -> None:
        self._pending = list(files)
        self._received = 0
        self._digest = hashlib.sha256()

    def write(self, chunk: bytes) -> None:
        while self._pending:
            file = self._pending[0]
            wanted = file.size - self._received
            part, chunk = chunk[:wanted], chunk[wanted:]
            self._append(file, part)
            if self._received < file.size:
                return
            if self._digest.hexdigest() != file.sha256:
                raise TransportError(f"{file.target.name} arrived damaged")
            ownership.move(_partial(file), file.target, inside=file.target.parent)
            self._pending.pop(0)
            self._received, self._digest = 0, hashlib.sha256()
        if chunk:
            raise TransportError("the device sent more than it had listed")

    def finish(self) -> None:
        self.write(b"")
        if self._pending:
            raise TransportError(f"{self._pending[0].target.name} was cut off")

    def discard_partial(self) -> None:
        if self._pending:
            ownership.remove(_partial(self._pending[0]), inside=self._pending[0].target.parent)

    def _append(self, file: RemoteFile, part: bytes) -> None:
        if not self._received:
            file.target.parent.mkdir(parents=True, exist_ok=True)
        with _partial(file).open("ab" if self._received else "wb") as stream:
            stream.write(part)
        self._digest.update(part)
        self._received += len(part)


def _partial(file: RemoteFile) -> Path:
    return file.target.with_name(f".{file.target.name}.partial")
