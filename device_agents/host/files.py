"""Files on the host: their hashes, atomic writes and the cache folder."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from device_agents.ownership import replacing


@dataclass(frozen=True)
class HostFile:
    path: Path
    sha256: str
    size: int

    @classmethod
    def of(cls, path: Path) -> "HostFile":
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
            return cls(path.absolute(), digest, stream.tell())


def write_atomically(path: Path, content: bytes | str) -> None:
    """For a file in a folder of ptebench's. A path that the user names needs `ownership.outputs`."""
    with replacing(path) as partial:
        partial.write_bytes(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


def cache_dir() -> Path:
    """May hold the user's files too: ptebench writes only to `ownership.cache.store()`, inside it."""
    if chosen := os.environ.get("ORCHESTRATE_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("ptebench")
