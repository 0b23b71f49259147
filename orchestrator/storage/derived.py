"""Files that a plan derives, such as raw input tensors, kept in the cache under their hash."""

import hashlib

from device_agents.cache_use import mark_used
from device_agents.files import HostFile, cache_dir, write_atomically


def keep(content: bytes, suffix: str) -> HostFile:
    sha256 = hashlib.sha256(content).hexdigest()
    path = cache_dir() / "derived" / f"{sha256}{suffix}"
    if is_new := not path.is_file() or HostFile.of(path).sha256 != sha256:
        write_atomically(path, content)
    mark_used(path, is_new)
    return HostFile(path, sha256, len(content))
