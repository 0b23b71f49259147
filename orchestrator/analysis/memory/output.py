"""Writes a file that is too large to hold in memory first."""

import gzip
import os
from collections.abc import Iterable
from pathlib import Path


def write_pieces(path: Path, pieces: Iterable[str]) -> None:
    """Atomically, and compressed if the name ends in `.gz`."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            compress = path.suffix == ".gz"
            with gzip.GzipFile("", "wb", 1, file, mtime=0) if compress else file as stream:
                for piece in pieces:
                    stream.write(piece.encode())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
