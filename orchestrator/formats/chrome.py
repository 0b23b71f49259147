"""Writes Chrome's trace format, which Perfetto and chrome://tracing open."""

import gzip
import heapq
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from device_agents.contract import Json
from device_agents.ownership.outputs import output

Event = Json | str  # or its keys and values, encoded, without the braces


class Lanes:
    """Viewers need the slices of a thread to nest. Those that would not are given further threads."""

    def __init__(self) -> None:
        self.count = 1
        self._open_ends: list[float] = []
        self._spare: list[tuple[float, int]] = []  # a heap of when each further lane is free

    def place(self, start: float, end: float) -> int:
        """The lane, from 0, of the next slice. Slices come by start, and the longer first."""
        open_ends = self._open_ends
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        if not open_ends or end <= open_ends[-1]:
            open_ends.append(end)
            return 0
        if self._spare and self._spare[0][0] <= start:
            lane = heapq.heappop(self._spare)[1]
        else:
            lane = self.count
            self.count += 1
        heapq.heappush(self._spare, (end, lane))
        return lane


def encode(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def open_slice(event: Json) -> str:
    """The part that a repeated slice shares. Encoding it each time would be most of a trace's cost."""
    return encode({**event, "ph": "X"})[1:-1]


def timed_slice(opened: str, start_ns: int, duration_ns: int) -> str:
    return f'{opened},"ts":{start_ns / 1000},"dur":{duration_ns / 1000}'


def process_name(name: str) -> Json:
    return {"name": "process_name", "ph": "M", "ts": 0, "tid": 0, "args": {"name": name}}


def thread_name(tid: int, name: str) -> Json:
    return {"name": "thread_name", "ph": "M", "ts": 0, "tid": tid, "args": {"name": name}}


def write_trace(path: Path, events: Iterable[str], about: Json) -> None:
    """Each of `events` is one encoded event, or several joined by commas."""
    with trace_output(path) as stream:
        stream.write(f'{{"displayTimeUnit":"ms","otherData":{encode(about)},"traceEvents":['.encode())
        separator = b"\n"
        for text in events:
            stream.write(separator + text.encode())
            separator = b",\n"
        stream.write(b"\n]}\n")


@contextmanager
def trace_output(path: Path) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all, and is compressed if its name ends in `.gz`."""
    with output(path, "trace") as stream:
        if path.suffix == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=stream, mtime=0) as compressed:
                yield compressed  # type: ignore[misc]
        else:
            yield stream
