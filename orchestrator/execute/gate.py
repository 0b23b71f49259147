"""Keeps the host's own work clear of a measurement that runs on the host."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class _Ticket:
    exclusive: bool
    thread: int


class HostGate:
    """A readers-writer lock that serves in order of arrival, so neither side starves."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: list[_Ticket] = []

    @contextmanager
    def enter(self, *, exclusive: bool, brief: bool = False) -> Iterator[None]:
        """`brief` work joins other work at once, even if a measurement is waiting for that to end."""
        ticket = _Ticket(exclusive, threading.get_ident())
        try:
            with self._changed:
                if all(other.thread != ticket.thread for other in self._queue):
                    joins = brief and bool(self._queue) and not self._queue[0].exclusive
                    self._queue.insert(0 if joins else len(self._queue), ticket)
                    self._changed.wait_for(lambda: self._admits(ticket))
            yield
        finally:
            with self._changed:
                if ticket in self._queue:
                    self._queue.remove(ticket)
                    self._changed.notify_all()

    def _admits(self, ticket: _Ticket) -> bool:
        ahead = self._queue[: self._queue.index(ticket)]
        return not ahead if ticket.exclusive else not any(other.exclusive for other in ahead)
