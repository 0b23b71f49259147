"""Copies an export from the cache to where `export -o` wants it, among the user's own files."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from device_agents.errors import Problem
from device_agents.ownership import exports, listed
from orchestrator.export.sidecars import Sidecars

_REMEDY = "Move that away, or choose another -o."


def check_free(target: Sidecars, etrecord: bool) -> None:
    """For the files that every export writes, since an export can take minutes."""
    earlier = exports.earlier_export(target.model, target.metadata)
    certain = [path for path in _wanted(target, etrecord) if path not in (target.tokenizer, target.examples)]
    listed.check_free(certain, earlier.own | earlier.doubtful, _REMEDY)


def place(cached: Sidecars, target: Sidecars, etrecord: bool, say: Callable[[str], None]) -> list[Path]:
    """Returns the files that it wrote. An earlier export stays whole until every new one has been copied."""
    pairs = zip(_wanted(target, etrecord), _wanted(cached, etrecord), strict=True)
    sources = {path: source for path, source in pairs if source.exists()}
    try:
        with tempfile.TemporaryDirectory(prefix="ptebench-") as scratch:
            del sources[target.metadata]
            metadata = json.loads(cached.metadata.read_bytes()) | exports.record(target.model, sources)
            sources = {target.metadata: Path(scratch, cached.metadata.name), **sources}
            sources[target.metadata].write_text(json.dumps(metadata, indent=1) + "\n")
            earlier = exports.earlier_export(target.model, target.metadata)
            for path, aside in exports.replace(earlier, sources, _REMEDY).items():
                say(f"Kept {path} as {aside.name}, since the earlier export did not record its content")
    except OSError as error:
        remedy = "The export is cached: make room or choose another -o, and repeat the command."
        raise Problem(f"Cannot write {target.model}: {error.strerror}", remedy) from error
    return list(sources)


def _wanted(sidecars: Sidecars, etrecord: bool) -> list[Path]:
    return [path for path in sidecars.files if etrecord or path != sidecars.etrecord]
