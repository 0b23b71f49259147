"""A Hugging Face `tokenizer.json`, read on the host by the `tokenizers` extra."""

from pathlib import Path
from typing import TYPE_CHECKING

from device_agents.errors import UsageError

if TYPE_CHECKING:
    from tokenizers import Tokenizer

TOKENIZER = "tokenizer.json"


def load_tokenizer(path: Path) -> "Tokenizer":
    try:
        from tokenizers import Tokenizer
    except ImportError as error:
        from device_agents.installation import install_command

        raise UsageError(
            "Text needs the tokenizers extra, which this Python lacks",
            f"Run: {install_command('tokenizers')}",
        ) from error
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # the library has no narrower kind
        raise UsageError(
            f"Cannot read the tokenizer {path} ({error})", f"Name a Hugging Face {TOKENIZER}."
        ) from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
