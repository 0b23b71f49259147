"""Files that a plan derives, such as raw input tensors, kept in the cache under their hash."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from device_agents.host.cache_use import mark_used
from device_agents.host.files import HostFile
from device_agents.ownership.cache import publish, store, workspace, write_entry


def keep(content: bytes, suffix: str) -> HostFile:
    sha256 = hashlib.sha256(content).hexdigest()
    path = kept_at(sha256, suffix)
    mark_used(path)
    if not path.is_file() or HostFile.of(path).sha256 != sha256:
        write_entry("derived", path.name, content)
    return HostFile(path, sha256, len(content))


def keep_pieces(pieces: Iterable[bytes], suffix: str) -> HostFile:
    """For content that is too large to hold at once."""
    digest = hashlib.sha256()
    with workspace("derived") as work:
        with (work / "pieces").open("wb") as stream:
            for piece in pieces:
                digest.update(piece)
                stream.write(piece)
            size = stream.tell()
        path = publish(work / "pieces", kept_at(digest.hexdigest(), suffix))
    return HostFile(path, digest.hexdigest(), size)


def kept_at(sha256: str, suffix: str) -> Path:
    return store() / "derived" / f"{sha256}{suffix}"
