"""A Hugging Face `tokenizer.json`, read on the host by the `tokenizers` extra."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from device_agents.errors import UsageError

if TYPE_CHECKING:
    from tokenizers import Tokenizer

TOKENIZER = "tokenizer.json"
OTHER_TOKENIZERS = ("tokenizer.model", "spiece.model", "tekken.json")  # the usual names of other formats
# How each other format starts. SentencePiece's is a protobuf whose first piece has a text and a score.
_OTHER_FORMATS = {
    "a SentencePiece model": re.compile(rb"\n.\n.{2,64}?\x15", re.DOTALL),
    "a tiktoken file": re.compile(rb"(\xef\xbb\xbf)?[A-Za-z0-9+/]+=* \d+\r?\n"),
    "a Tekken file": re.compile(rb'\s*{\s*"config"\s*:\s*{\s*"pattern"'),
}


def load_tokenizer(path: Path) -> "Tokenizer":
    try:
        from tokenizers import Tokenizer
    except ImportError as error:
        from device_agents.host.installation import install_command

        raise UsageError(
            "Text needs the tokenizers extra, which this Python lacks",
            f"Run: {install_command('tokenizers')}",
        ) from error
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # the library has no narrower kind
        if other := _other_format(path):
            raise UsageError(
                f"{path} is {other}, and ptebench reads only a Hugging Face {TOKENIZER}",
                f"Name the {TOKENIZER} of the model's repository with --tokenizer, or give --prompt-ids.",
            ) from error
        raise UsageError(
            f"Cannot read the tokenizer {path} ({error})", f"Name a Hugging Face {TOKENIZER}."
        ) from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _other_format(path: Path) -> str | None:
    try:
        with path.open("rb") as stream:
            start = stream.read(256)
    except OSError:
        return None
    return next((name for name, pattern in _OTHER_FORMATS.items() if pattern.match(start)), None)
