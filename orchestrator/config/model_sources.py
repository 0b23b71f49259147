"""Where a suite's model comes from: files, an address, or an export."""

import glob
import os
from dataclasses import dataclass, replace
from pathlib import Path

from device_agents.host.files import HostFile
from device_agents.host.redaction import without_secrets
from orchestrator.catalogue.text import nearest
from orchestrator.config.node import Node, composed, lower_scheme
from orchestrator.config.suite_keys import MODEL_KEYS, SOURCE_KEYS
from orchestrator.config.values import read_value
from orchestrator.export.request import Source, is_spec
from orchestrator.storage.downloads import Download
from orchestrator.storage.hub import MODEL_SUFFIXES, HubFile, is_hub_file


@dataclass(frozen=True)
class ModelSource:
    name: str
    origin: Path | Download | HubFile | Source
    node: Node


def read_sources(entry: Node, fields: dict[str, Node]) -> list[ModelSource]:
    """`fields` is empty for an entry that is one bare value. A glob gives several sources."""
    given = [key for key in SOURCE_KEYS if key in fields]
    if isinstance(entry.value, dict) and len(given) != 1:
        found = " and ".join(given) or "none"
        raise entry.error(
            f"needs one of path, url and export, and has {found}", "Give each model its own `-`."
        )
    node = fields[given[0]] if given else entry
    sha256 = None
    if "sha256" in fields:
        sha256 = read_value(fields["sha256"], MODEL_KEYS["sha256"]).lower().removeprefix("sha256:")
    with node.blamed():
        sources = _sources(node, given[0] if given else None, sha256)
    if sha256:
        _check_hash(fields["sha256"], sources, sha256)
    name = fields["name"].text() if "name" in fields else None
    return [replace(source, name=composed(name or source.name)) for source in sources]


def _sources(node: Node, key: str | None, sha256: str | None) -> list[ModelSource]:
    text = node.text()
    if is_hub_file(text):
        file = HubFile.parse(text)
        return [ModelSource(file.path.stem, file, node)]
    if key == "url" or "://" in text:
        # Shown as it was written, so that whatever a variable holds stays out of messages and results.
        download = Download.parse(lower_scheme(text), without_secrets(str(node.value)), sha256)
        return [ModelSource(Path(download.file_name).stem, download, node)]
    if key == "export" or is_spec(text):
        source = Source.parse(text, node.file.parent)
        return [ModelSource(source.name, source, node)]
    return [ModelSource(path.stem, path, node) for path in _files(node)]


def _files(node: Node) -> list[Path]:
    path, folder = node.path(), node.file.absolute().parent
    if os.path.isdir(path):
        raise node.error(f"{path} is a folder", f"Name its models: {node.text().rstrip('/')}/*.pte")
    if os.path.exists(path):
        return [path]
    pattern = os.path.expanduser(node.text().replace("\\", "/"))
    matches = sorted(folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))
    if models := [match for match in matches if match.suffix.casefold() in MODEL_SUFFIXES]:
        return models
    if any(character in pattern for character in "*?["):
        raise node.error(
            f"no model matches {pattern} in {folder}", "Check the pattern, and that the export wrote a model."
        )
    hint = nearest(path.name, glob.glob("*pte", root_dir=path.parent))
    raise node.error(f"{path} does not exist", f"{hint} Paths start from the suite's folder.".strip())


def _check_hash(node: Node, sources: list[ModelSource], sha256: str) -> None:
    origin = sources[0].origin
    if isinstance(origin, HubFile):
        raise node.error("does not apply to a file on the Hub", f"Pin its commit: {origin}@COMMIT")
    if len(sources) > 1 or isinstance(origin, Source):
        raise node.error("applies to one file or address, not to a glob or an export", "Remove it.")
    if isinstance(origin, Path) and (found := HostFile.of(origin).sha256) != sha256:
        raise node.error(f"{origin} has another SHA-256: {found}", "Restore the file, or update the suite.")
