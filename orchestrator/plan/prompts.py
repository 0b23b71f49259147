"""The prompt that the user gave, as the model's tokens."""

from collections.abc import Sequence
from pathlib import Path

from device_agents.errors import UsageError
from orchestrator.catalogue.settings import Settings
from orchestrator.export.sidecars import Sidecars
from orchestrator.formats.language_model import LanguageModel
from orchestrator.formats.tokenizer import OTHER_TOKENIZERS, TOKENIZER, load_tokenizer
from orchestrator.storage.hub import places_beside


def find_tokenizer(settings: Settings, model: Path) -> Path | None:
    """A text needs one. For token ids, one that the user names shows the generated text."""
    if settings.tokenizer:
        load_tokenizer(Path(settings.tokenizer))
        return Path(settings.tokenizer)
    if settings.prompt is None:
        return None
    # One of another format is found too, so that reading it says what it is.
    beside = (path for name in (TOKENIZER, *OTHER_TOKENIZERS) for path in places_beside(model, name))
    if found := next(filter(Path.is_file, (Sidecars(model).tokenizer, *beside)), None):
        return found
    raise UsageError(
        f"--prompt needs a tokenizer, and none stands beside {model}",
        f"Name its {TOKENIZER} with --tokenizer, or give --prompt-ids.",
    )


def without_placeholders(ids: Sequence[int], found: LanguageModel) -> tuple[list[int], int]:
    """The other tokens, and before which of them the picture or the sound goes."""
    placeholder = found.encoder.placeholder if found.encoder else None
    places = [place for place, token in enumerate(ids) if token == placeholder]
    if not places:
        return list(ids), int(len(ids) > 1 and ids[0] == found.start_token)
    if places[-1] - places[0] >= len(places):
        raise UsageError(
            f"The prompt marks several places for a picture or a sound, with the token {placeholder}",
            "Mark one: all that the encoder gives goes there.",
        )
    return [token for token in ids if token != placeholder], places[0]


def check_ids(ids: Sequence[int], found: LanguageModel, path: Path) -> None:
    if not ids:
        raise UsageError("The prompt has no tokens", "Give at least one.")
    if strays := [token for token in ids if not 0 <= token < found.vocabulary]:
        raise UsageError(
            f"The prompt has the token {strays[0]}, and those of {path} run from 0 to {found.vocabulary - 1}",
            "Use the model's own tokenizer.",
        )
