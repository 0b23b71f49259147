"""Spreads the analysis of a large run over the host's cores."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar

_T = TypeVar("_T")
_FEWEST_EACH = 4  # below this, starting a process costs more than it saves
_MOST_WORKERS = 8
_inherited: dict[str, Callable[[int], Any]] = {}


def each_of(count: int, work: Callable[[int], _T]) -> Generator[_T, None, None]:
    """`work` of each number below `count`, in order.

    Workers are forked, because any other way would run a caller's script again. That is safe only on Linux,
    and with no other thread.
    """
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS, count // _FEWEST_EACH) if can_fork else 0
    if workers < 2:
        yield from map(work, range(count))
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("fork"), _start_worker, (work,))
    try:
        yield from pool.map(_work, range(count))
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[int], Any]) -> None:
    _inherited["work"] = work
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # stopping is the parent's business
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker that outlived a killed run would keep its folder locked."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _work(number: int) -> Any:
    return _inherited["work"](number)
