"""Models at s3:// and https:// addresses, cached by content. An address may hold a secret: none is stored."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from device_agents.errors import UsageError
from device_agents.host.cache_use import mark_used
from device_agents.host.files import HostFile
from device_agents.ownership import move
from device_agents.ownership.cache import store, workspace, write_entry
from device_agents.ownership.earlier_cache import adopt
from orchestrator.catalogue.text import slug
from orchestrator.storage.location import Location

FOLDER = "downloads"


@dataclass(frozen=True)
class Download:
    url: str = field(repr=False)
    shown: str  # stands for the address in messages and results
    file_name: str
    sha256: str | None

    @classmethod
    def parse(cls, url: str, shown: str, sha256: str | None) -> "Download":
        scheme = url.partition("://")[0]
        if scheme == "s3":
            path = Location.parse(url).key
        elif scheme == "https" or (scheme == "http" and sha256):
            path = _web_path(url, shown)
        elif scheme == "http":
            raise UsageError(f"{shown} is not encrypted", "Use https://, or pin the file with `sha256`.")
        else:
            raise UsageError(f"{shown} is not an s3:// or https:// address", "Put a local file under `path`.")
        if not (name := path.rpartition("/")[2]):
            raise UsageError(f"{shown} names no file", "Give the address of one .pte.")
        return cls(url, shown, name, sha256)

    def cached(self) -> Path | None:
        """Only a pinned file is known to be current without asking its server."""
        return self._stored(self.sha256) if self.sha256 else None

    def fetch(self, say: Callable[[str], None]) -> Path:
        if path := self.cached():
            return path
        version, earlier = self._earlier()
        with workspace(FOLDER) as work:
            partial = work / "model"
            current = self._transfer(
                partial, version if earlier else None, lambda: say(f"Downloading {self.shown}")
            )
            return earlier if earlier and not partial.exists() else self._accept(partial, current)

    def _transfer(self, target: Path, known: str | None, announce: Callable[[], None]) -> str | None:
        """Writes `target`, unless the server's version is the known one. Returns that version."""
        if not self.url.startswith("s3://"):
            from orchestrator.storage.web import download

            return download(self.url, self.shown, target, known, announce, pinned=bool(self.sha256))
        from orchestrator.storage.objects import download_file, object_version

        version = object_version(self.url)
        if version != known:
            announce()
            download_file(self.url, target)
        return version

    def _accept(self, partial: Path, version: str | None) -> Path:
        found = HostFile.of(partial).sha256
        if self.sha256 and found != self.sha256:
            raise UsageError(
                f"{self.shown} has the SHA-256 {found}, not {self.sha256}",
                "If the model was meant to change, update `sha256`.",
            )
        path = self._place(found)
        path.parent.mkdir(exist_ok=True)
        move(partial, path, inside=path.parent)
        mark_used(path.parent, is_new=True)
        write_entry(FOLDER, self._record.name, json.dumps({"version": version, "sha256": found}))
        return path

    def _earlier(self) -> tuple[str | None, Path | None]:
        """The version and the file that this address gave last time."""
        if self.sha256:
            return None, None
        adopt(self._record)
        try:
            record = json.loads(self._record.read_bytes())
            return record["version"], self._stored(record["sha256"])
        except (OSError, ValueError, KeyError, TypeError):
            return None, None

    @property
    def _record(self) -> Path:
        return store() / FOLDER / f"{hashlib.sha256(self.url.encode(errors='replace')).hexdigest()}.json"

    def _place(self, sha256: str) -> Path:
        return store() / FOLDER / sha256 / f"{slug(Path(self.file_name).stem)}.pte"

    def _stored(self, sha256: str) -> Path | None:
        path = self._place(sha256)
        adopt(path.parent)
        mark_used(path.parent)
        mark_used(self._record)
        return path if path.is_file() and HostFile.of(path).sha256 == sha256 else None


def _web_path(url: str, shown: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0:
            return unquote(parts.path)
    except ValueError:
        pass
    raise UsageError(f"{shown} is not a valid address", "Write it like https://HOST/model.pte.")
