"""Asks the Hugging Face Hub which commit a model's name stands for."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from orchestrator.export.request import Source

_PATIENCE_SECONDS = 5
_CONFIG = "config.json"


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


def downloaded_commit(source: Source) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(source.location, _CONFIG, revision=source.revision)
    return Path(config).parent.name if isinstance(config, str) else None
