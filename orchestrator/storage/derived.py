"""Files that a plan derives, such as raw input tensors, kept in the cache under their hash."""

import hashlib

from device_agents.cache_use import mark_used
from device_agents.files import HostFile
from device_agents.ownership.cache import store, write_entry


def keep(content: bytes, suffix: str) -> HostFile:
    sha256 = hashlib.sha256(content).hexdigest()
    path = store() / "derived" / f"{sha256}{suffix}"
    mark_used(path)
    if not path.is_file() or HostFile.of(path).sha256 != sha256:
        write_entry("derived", path.name, content)
    return HostFile(path, sha256, len(content))
