"""Asks the Hugging Face Hub which commit a model's name stands for, and whether it needs exporting at all."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from device_agents.errors import UsageError
from orchestrator.export.request import Source
from orchestrator.storage.hub import files_of, listing, models_among

_PATIENCE_SECONDS = 5
_CONFIG = "config.json"
_WEIGHTS = re.compile(r"[^/]*\.safetensors|pytorch_model[^/]*\.bin")


class Commit(NamedTuple):
    id: str | None  # none where nothing is known
    is_current: bool


def commit_of(source: Source) -> Commit:
    """Where the Hub does not answer, it is the one that was downloaded last."""
    if re.fullmatch("[0-9a-f]{40}", source.revision or ""):
        return Commit(source.revision, is_current=True)
    # Offline mode, a refusal, a timeout: the errors' types differ among the library's HTTP clients.
    with suppress(Exception):
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        url = hf_hub_url(source.location, _CONFIG, revision=source.revision)
        if commit := get_hf_file_metadata(url, timeout=_PATIENCE_SECONDS).commit_hash:
            return Commit(commit, is_current=True)
    with suppress(ImportError):
        return Commit(downloaded_commit(source), is_current=False)
    return Commit(None, is_current=False)


def offer_ready_files(source: Source, say: Callable[[str], None]) -> None:
    """Lists a repository's `.pte` files, and ends the command if it holds nothing to export beside them."""
    names = (files_of(source.location, source.revision) if source.kind == "hub" else None) or []
    if not (models := models_among(names)):
        return
    offer = listing(source.location, models, source.revision)
    if _CONFIG not in names or not any(map(_WEIGHTS.fullmatch, names)):
        raise UsageError(f"{source} holds ready models, and nothing to export", offer)
    say(f"{source} also holds ready models, which need no export. {offer}")


def downloaded_commit(source: Source) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(source.location, _CONFIG, revision=source.revision)
    return Path(config).parent.name if isinstance(config, str) else None
