"""Reads sampled call stacks from the text of `perf script` or `simpleperf report-sample`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_REMEMBERED = 1 << 14
_PERF_SAMPLE = re.compile(
    r"\s*(?P<thread>\d+)\s+(?P<seconds>\d{1,12})\.(?P<fraction>\d{1,9}):\s+(?P<event>\S+):"
)
_PERF_FRAME = re.compile(r"\s+[0-9a-f]+ (?P<symbol>.*?) ?\((?P<file>[^()]*(?:\([^()]*\)[^()]*)*)\)\s*")
_UNKNOWN_SYMBOL = re.compile(r"\[unknown\]|unknown|\*?.*\[\+[0-9a-f]+\]|")


class Frame(NamedTuple):
    symbol: str | None
    file: str

    @property
    def library(self) -> str:
        """Stands for the symbol where there is none."""
        return f"[{self.file.rpartition('/')[2].strip('[]') or 'unknown'}]"


@dataclass
class Sample:
    time_ns: int = 0
    thread: int = 0
    event: str = ""
    frames: list[Frame] = field(default_factory=list)  # the innermost first


def read_samples(path: Path, tool: str) -> Iterator[Sample]:
    """One at a time. Lines that are not understood are skipped: neither tool promises its text format."""
    with path.open(encoding="utf-8", errors="replace") as lines:
        yield from _simpleperf_samples(lines) if tool == "simpleperf" else _perf_samples(lines)


# Most lines repeat, since most samples share their callers.
@lru_cache(maxsize=_REMEMBERED)
def _perf_frame(line: str) -> Frame | None:
    found = _PERF_FRAME.fullmatch(line)
    return _frame(found["symbol"], found["file"]) if found else None


@lru_cache(maxsize=_REMEMBERED)
def _frame(symbol: str, file: str) -> Frame:
    return Frame(None if _UNKNOWN_SYMBOL.fullmatch(symbol) else symbol, file)


def _perf_samples(lines: Iterable[str]) -> Iterator[Sample]:
    sample = None
    for line in lines:
        if line[0] != "\t" and (header := _PERF_SAMPLE.match(line)):
            if sample:
                yield sample
            time_ns = int(header["seconds"] + header["fraction"].ljust(9, "0"))
            sample = Sample(time_ns, int(header["thread"]), header["event"])
            line = line[header.end() :]  # a sample without a call chain has its one frame here
        if sample and (frame := _perf_frame(line)):
            sample.frames.append(frame)
    if sample:
        yield sample


def _simpleperf_samples(lines: Iterable[str]) -> Iterator[Sample]:
    sample, file = None, ""
    for line in lines:
        key, _, value = line.partition(":")
        key, value = key.strip(), value.strip()
        if line.strip() and not line[0].isspace():
            if sample:
                yield sample
            sample = Sample() if key == "sample" else None
        elif sample is None:
            continue
        elif key == "time" and value.isdecimal():
            sample.time_ns = int(value)
        elif key == "thread_id" and value.isdecimal():
            sample.thread = int(value)
        elif key == "event_type":
            sample.event = value
        elif key == "file":
            file = value
        elif key == "symbol":
            sample.frames.append(_frame(value, file))
    if sample:
        yield sample
