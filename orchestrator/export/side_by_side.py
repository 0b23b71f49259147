"""Runs several exports at once, as far as the cores and the memory allow.

The free memory is cut into a share for each process, and a share is a lock. A worker learns its need only
from the model that it has loaded, and then waits until it holds shares enough.
"""

import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from device_agents.ownership.cache import workspace
from orchestrator.export.cache import EXPORTS

_IDLE_BYTES = 1 << 30  # PyTorch and ExecuTorch, without a model
_COPIES_OF_WEIGHTS = 10  # at an export's peak
_T = TypeVar("_T")


@dataclass(frozen=True)
class Room:
    folder: str  # of the locks
    shares: int
    share_bytes: int


BATCH: ContextVar[tuple[Room, threading.Event] | None] = ContextVar("batch", default=None)


def side_by_side(jobs: Sequence[Callable[[], _T]]) -> list[_T]:
    """The first failure, like an interrupt, ends the others."""
    free = free_bytes()
    shares = min(len(jobs), cores(), free // (2 * _IDLE_BYTES))
    if shares < 2:
        return [job() for job in jobs]
    stop = threading.Event()
    with workspace(EXPORTS) as locks:
        batch = Room(str(locks), shares, free // shares), stop
        pool = ThreadPoolExecutor(shares, initializer=BATCH.set, initargs=(batch,))
        try:
            futures = [pool.submit(job) for job in jobs]
            done = wait(futures, return_when=FIRST_EXCEPTION).done
            return [future.result() for future in futures if future in done]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def memory_for(weight_bytes: int, room: Room) -> Iterator[None]:
    """In a worker. A model that needs more than there is gets all, and so runs alone."""
    from filelock import FileLock, Timeout

    needed = min(room.shares, math.ceil((_IDLE_BYTES + _COPIES_OF_WEIGHTS * weight_bytes) / room.share_bytes))
    shares = [FileLock(Path(room.folder, str(index)), timeout=0) for index in range(room.shares)]
    with ExitStack() as held:
        with FileLock(Path(room.folder, "turn")):  # or two could each hold a part of what both need
            while sum(share.is_locked for share in shares) < needed:
                for share in (one for one in shares if not one.is_locked):
                    with suppress(Timeout):
                        held.enter_context(share)
                        break
                else:
                    time.sleep(0.2)
        yield


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_bytes() -> int:
    """Within a container's limit. Where the system does not say, it is half of all."""
    free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    with suppress(OSError, IndexError):
        free = int(re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[0]) << 10
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            free = min(free, int(Path("/sys/fs/cgroup", limit).read_text()))
    return free
