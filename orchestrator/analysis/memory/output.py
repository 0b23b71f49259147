"""Writes a file that is too large to hold in memory first."""

from collections.abc import Iterable
from pathlib import Path

from orchestrator.formats.chrome import trace_output


def write_pieces(path: Path, pieces: Iterable[str]) -> None:
    """Atomically, and compressed if the name ends in `.gz`."""
    with trace_output(path) as stream:
        for piece in pieces:
            stream.write(piece.encode())
