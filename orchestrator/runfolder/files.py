"""The files of a run that leave its folder, to a bucket or a browser."""

from pathlib import Path, PurePosixPath

from orchestrator.runfolder import PLAN, REPORT, RESULT, RunFolder

_TEXT = "text/plain; charset=utf-8"
_CONTENT_TYPES = {
    ".json": "application/json",
    ".html": "text/html; charset=utf-8",
    ".csv": "text/csv; charset=utf-8",
    ".svg": "image/svg+xml",
    ".gz": "application/gzip",
    ".log": _TEXT,
    ".txt": _TEXT,
    ".folded": _TEXT,
}


def content_type(name: str) -> str:
    return _CONTENT_TYPES.get(PurePosixPath(name).suffix, "application/octet-stream")


def run_files(run: RunFolder) -> dict[str, Path]:
    """The run's own files by name. Whatever else lies in its folder, or is linked from it, stays private."""
    paths = [run.path / name for name in (PLAN, RESULT, REPORT)]
    paths += sorted(path for folder in ("cases", "farm") for path in (run.path / folder).rglob("*"))
    named = {path.relative_to(run.path).as_posix(): path for path in paths}
    return {name: path for name, path in named.items() if "/." not in name and _is_plain_file(path)}


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
