"""Which of the files beside a `.pte` an export wrote. Its metadata lists them with their hashes."""

import filecmp
import itertools
import json
import os
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from device_agents.host.files import HostFile
from device_agents.ownership import listed

_FILES = "files"  # by what follows the model's stem, so that a set may be renamed
_METADATA_KEYS = {"format", "source", "sha256", "backend", "dtype", "versions", "delegated_operators"}


@dataclass
class EarlierExport:
    own: set[Path] = field(default_factory=set)
    doubtful: set[Path] = field(default_factory=set)  # it wrote such a file, and recorded no hash of it


def record(model: Path, sources: Mapping[Path, Path]) -> dict[str, Any]:
    """For the metadata of an export whose files are copied from these sources."""
    return {_FILES: {path.name[len(model.stem) :]: HostFile.of(one).sha256 for path, one in sources.items()}}


def earlier_export(model: Path, metadata: Path) -> EarlierExport:
    facts = _document(metadata)
    if not facts.keys() >= _METADATA_KEYS:
        return EarlierExport()
    hashes = facts.get(_FILES)
    if not isinstance(hashes, dict):
        return _without_hashes(model, metadata, facts)
    named = {model.stem + ending: sha256 for ending, sha256 in hashes.items() if "/" not in ending}
    return EarlierExport({metadata, *listed.unchanged(model.parent, named)})


def replace(earlier: EarlierExport, sources: Mapping[Path, Path], remedy: str) -> dict[Path, Path]:
    """Copies each source to its key. Returns the doubtful files that it kept, with their new names."""
    listed.check_free(sources, earlier.own | earlier.doubtful, remedy)
    same = {path for path in earlier.doubtful & sources.keys() if filecmp.cmp(path, sources[path], False)}
    kept = {path: path.rename(_free_name(path)) for path in sorted(earlier.doubtful - same)}
    try:
        listed.replace_set(sources, earlier.own | same, remedy)
    except BaseException:
        for path, aside in kept.items():
            if not path.exists():
                aside.rename(path)
        raise
    return kept


def _without_hashes(model: Path, metadata: Path, facts: Mapping[str, Any]) -> EarlierExport:
    """Earlier releases recorded only the model's hash, so each other file must speak for itself."""
    own = {metadata, *listed.unchanged(model.parent, {model.name: facts["sha256"]})}
    origins, etrecord, log = map(model.with_suffix, (".origins.json", ".etrecord", ".export.log"))
    named = _document(origins)
    if named.get("sha256") == facts["sha256"]:
        own.add(origins)
        with (
            suppress(OSError, ValueError, KeyError, zipfile.BadZipFile),
            zipfile.ZipFile(etrecord) as archive,
        ):
            handles = json.loads(archive.read("debug_handle_map"))
            if all(handles[method] == one["handles"] for method, one in named["methods"].items()):
                own.add(etrecord)
    with suppress(OSError):
        if b"--- loading the model\n" in log.read_bytes():
            own.add(log)
    endings = [
        ".inputs.npz",
        ".outputs.npz",
        ".etrecord",
        *[".tokenizer.json"] * bool(facts.get("tokenizer")),
    ]
    own = set(filter(_is_plain, own))
    return EarlierExport(own, set(filter(_is_plain, map(model.with_suffix, endings))) - own)


def _document(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if _is_plain(path) and isinstance(document := json.loads(path.read_bytes()), dict):
            return document
    return {}


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.earlier{number or ''}") for number in itertools.count())
    return next(name for name in names if not os.path.lexists(name))
