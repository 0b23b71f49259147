"""One run at a time on an iOS device. The lock is on the host, as the device can hold none."""

import fcntl
import hashlib
import os
from contextlib import suppress
from pathlib import Path

from device_agents.errors import DeviceBusy, DeviceError


class HostLease:
    """The kernel ends it with its process, however that ends."""

    def __init__(self, identity: str, device: str, owner: str) -> None:
        folder = Path(os.environ.get("ORCHESTRATE_LEASES") or "/tmp")
        path = folder / f"ptebench-ios.{hashlib.sha256(identity.encode()).hexdigest()[:16]}.lock"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = _open_shared(path)
        except OSError as error:
            remedy = "Remove it, or set ORCHESTRATE_LEASES to a folder that all users of this host can write."
            raise DeviceError(f"Cannot open the lock {path}: {error.strerror}", remedy) from error
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = "".join(filter(str.isprintable, os.read(self._file, 400).decode(errors="replace")))
            self.release()
            raise DeviceBusy(f"{device} is held by {holder or 'another run'}") from None
        os.ftruncate(self._file, 0)
        os.write(self._file, owner.encode(errors="replace"))

    def release(self) -> None:
        os.close(self._file)


def _open_shared(path: Path) -> int:
    # Linux refuses O_CREAT on another user's file in /tmp.
    with suppress(FileExistsError):
        created = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        os.fchmod(created, 0o666)
        return created
    return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
