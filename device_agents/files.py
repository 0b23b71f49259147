"""Files on the host: their hashes, atomic writes and the cache folder."""

import hashlib
import os
import threading
from dataclasses import dataclass
from pathlib import Path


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
    """Readers see the old file or the whole new one, even after a kill or a full disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.partial")
    try:
        partial.write_bytes(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def cache_dir() -> Path:
    if chosen := os.environ.get("ORCHESTRATE_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("ptebench")
