"""The method that a case ran, from the program that its run folder keeps."""

from functools import lru_cache
from pathlib import Path

from orchestrator.formats.program import Method, Program
from orchestrator.formats.pte import read_program
from orchestrator.runfolder import CaseFolder


def method_of(folder: CaseFolder) -> Method | None:
    if (path := folder.program) is None:
        return None
    return _read(path, path.stat().st_ctime_ns).methods.get(folder.case.method)


@lru_cache(maxsize=1)  # each of a case's passes asks for it
def _read(path: Path, _changed: int) -> Program:
    return read_program(path)
