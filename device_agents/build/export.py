"""Writes a bundle to a folder of the user's choice."""

import json
import tempfile
from pathlib import Path

from device_agents.build.licences import FOLDER, NOTICE, is_notice, write_licences
from device_agents.build.release import read_manifest
from device_agents.bundle import MANIFEST, RunnerBundle
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from device_agents.ownership.listed import replace_set, unchanged

_REMEDY = "Give -o a new or empty folder."


def check_destination(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and (read_manifest(folder) or not any(folder.iterdir()))):
        raise UsageError(f"{folder} exists, and is not a runner bundle", _REMEDY)


def export_bundle(bundle: RunnerBundle, folder: Path) -> None:
    """Replaces a bundle that is there, and leaves other files alone. `verify` catches an interrupted copy."""
    if folder.resolve() == bundle.root.resolve():
        return
    own = _earlier_files(folder) | unchanged(folder, {name: one.sha256 for name, one in bundle.files.items()})
    with tempfile.TemporaryDirectory(prefix="ptebench-bundle-") as scratch:
        staged = Path(scratch)
        write_licences(bundle, staged)
        texts = {f"{FOLDER}/{text.name}": HostFile.of(text).sha256 for text in (staged / FOLDER).iterdir()}
        own |= unchanged(folder, texts)
        texts = {
            name: one for name, one in texts.items() if folder / name in own or not (folder / name).exists()
        }
        manifest = {**json.loads((bundle.root / MANIFEST).read_bytes()), "licences": texts}
        (staged / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
        sources = {folder / name: bundle.root / name for name in bundle.files}
        replace_set(sources | {folder / name: staged / name for name in (*texts, MANIFEST)}, own, _REMEDY)


def _earlier_files(folder: Path) -> set[Path]:
    if (manifest := read_manifest(folder)) is None:
        return set()
    hashes = {
        name: entry.get("sha256") for name, entry in manifest["files"].items() if isinstance(entry, dict)
    }
    notice = folder / FOLDER / NOTICE
    own = unchanged(folder, hashes | dict(manifest.get("licences") or {}))
    return {folder / MANIFEST, *own, *([notice] if "licences" not in manifest and is_notice(notice) else [])}
