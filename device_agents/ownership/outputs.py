"""Files at a path that the user names, as with `-o`. One that is there must show that ptebench wrote it.

Its content shows that, and no record does, so it holds on another host and after the cache is cleared.
"""

import gzip
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from device_agents.errors import UsageError
from device_agents.ownership import replacing

Kind = Literal["report", "trace", "script"]
HEAD_BYTES = 1 << 16  # more than any Markdown summary
# How each format begins, in this release and in every earlier one.
_BEGINNINGS: dict[Kind, tuple[bytes, ...]] = {
    "report": (
        rb"<!doctype html>\n.{,1000}\n<title>ptebench</title>\n<!-- Charts are drawn with uPlot",
        rb'\{\s*"format": \d+,\s*"run_id": ".*"ptebench": "',
        rb"## ptebench: .*\n<sub>Run [^\n]*</sub>\n\Z",
        rb"model,method,device,label,status,error,threads,latency_ms,",
        rb'<\?xml [^>]*>\n<testsuites name="ptebench"',
        rb'\[\n \{\n  "benchmark": \{\n   "name": "ExecuTorch",\n   "mode": "inference",\n',
        rb'\[\n \{\n  "name": "[^\n]* / [^\n]*",\n  "unit": [^}]*\n  "extra": "run ',
        rb"\[\]\n\Z",
    ),
    "script": (rb"#!/bin/sh\nset -e\n((curl -fLO |pip download (executorch|ziglang)==)[^\n]*\n)+\Z",),
    "trace": (rb'\{"displayTimeUnit":"ms","otherData":\{"(model":"[^\n]*"result"|origin_ticks"):',),
}


def is_output(path: Path, kind: Kind) -> bool:
    try:
        with gzip.open(path) if kind == "trace" and path.suffix == ".gz" else path.open("rb") as stream:
            head = stream.read(HEAD_BYTES)
    except (OSError, EOFError, zlib.error):
        return False
    return any(re.match(beginning, head, re.DOTALL) for beginning in _BEGINNINGS[kind])


def check_output(path: Path, kind: Kind) -> None:
    """Raises `UsageError` if writing `path` would lose a file."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder", "Name a file.")
    if not _holds_content(path):
        return
    if not is_output(path, kind):
        raise UsageError(
            f"{path} exists, and is not a {kind} that ptebench wrote",
            "Choose another name, or delete that file first.",
        )
    if path.resolve().name == "result.json" and path.resolve().with_name("plan.json").exists():
        raise UsageError(f"{path} is a run's own result", "Choose another name.")


@contextmanager
def output(path: Path, kind: Kind) -> Iterator[BinaryIO]:
    """A file appears whole or not at all. A pipe, a device or an empty file is written to, and stays."""
    check_output(path, kind)
    if path.exists() and not _holds_content(path):
        with path.open("wb") as stream:
            yield stream
        return
    with replacing(path.resolve()) as partial, partial.open("wb") as stream:
        if path.exists():
            shutil.copymode(path, partial)
        yield stream


def write_output(path: Path, kind: Kind, text: str) -> None:
    with output(path, kind) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def _holds_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
