"""Keeps secrets out of messages and records. Every `Problem`, log and stored command passes here."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

HIDDEN = "***"
BUILD_FLAG, BUILD_PLACEHOLDER = "--build", "COMMAND THAT WRITES THE .pte"
_SHORTEST_SECRET = 8  # a shorter value, such as `true`, would also be found where it is none

# A path collapses `//` to `/`. A password may hold `/`, `?` or `@`, so it runs to the word's last `@`.
_SCHEME = r"\b[a-z][a-z0-9+.-]{1,15}:/{1,2}"
_HOST_AND_PORT = r"(?:localhost|[\w-]+(?:\.[\w-]+)+|\[[0-9a-f:]+\]):[0-9]{1,5}(?:/|$)"
_PASSWORD = re.compile(rf"({_SCHEME})(?!{_HOST_AND_PORT})([^/\s:]*):\S*@", re.IGNORECASE)
_WEB_USER = re.compile(r"(\bhttps?:/{1,2})[^/\s]*@", re.IGNORECASE)  # often a token
_REST = r"""[^\s'"`]*?(?=[.,:;)]?(?:[\s'"`]|$))"""
_WEB_QUERY = re.compile(rf"(\bhttps?:/{{1,2}}[^\s?#]*)[?#]{_REST}", re.IGNORECASE)
# Elsewhere `?` and `#` may belong to a name, as in an S3 key.
_QUERY = re.compile(rf"({_SCHEME}[^\s?]*)\?[\w.-]+={_REST}", re.IGNORECASE)

# Whole words of a name, so that `--prompt-tokens` and `TOKENIZERS_PARALLELISM` are none.
_SECRET_NAME = re.compile(
    r"(?:token|secrets?|password|passwd|passphrase|credentials?|apikey|[_-]pwd|(?:^|[_-])(?:key|pat|pass|auth))"
    r"(?![a-z0-9])",
    re.IGNORECASE,
)
_VALUE = re.compile(r""""[^"\n]*"|'[^'\n]*'|['"]?[^\s'"`;&|]+""")
# In capitals or as an option: in other text, `pad_token=0` is no secret.
_NAME = re.compile(r"(?<![\w-])(?:[A-Z][A-Z0-9_]*+=|--[a-z][\w-]*+(?:=| (?!-)))")
_HEADER = re.compile(r"""(\bAuthorization: *(?:(?:Bearer|Basic|Token) +)?)[^\s'"`]+""", re.IGNORECASE)


def without_secrets(text: str) -> str:
    """Drops the password and the query of each URL, and hides what is named as `HF_TOKEN=...` is."""
    if ":/" in text:
        text = _WEB_USER.sub(r"\1", _PASSWORD.sub(r"\1\2@", text))
        text = _QUERY.sub(r"\1", _WEB_QUERY.sub(r"\1", text))
    kept, end = [], 0
    for value in _named_secrets(text):
        kept.append(text[end : value.start()])
        end = value.end()
    return _HEADER.sub(rf"\1{HIDDEN}", HIDDEN.join([*kept, text[end:]]))


def output_without_secrets(output: str, command: str = "") -> str:
    """For what a user's program printed, where a secret of its environment or command may stand alone."""
    values = {value for name, value in os.environ.items() if is_secret_name(name)}
    values |= {value[0].strip("'\"") for value in _named_secrets(command)}
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST_SECRET:
            output = output.replace(value, HIDDEN)
    return without_secrets(output)


def command_without_secrets(words: Sequence[str]) -> tuple[str, ...]:
    """One of ptebench's own. A shell command is left out whole: no rule can tell which word is a secret."""

    def shown(before: str, word: str) -> str:
        if word.startswith(f"{BUILD_FLAG}="):
            return f"{BUILD_FLAG}={BUILD_PLACEHOLDER}"
        return BUILD_PLACEHOLDER if before == BUILD_FLAG else without_secrets(word)

    return tuple(shown(*pair) for pair in pairwise(["", *words]))


def is_secret_name(name: str) -> bool:
    """Of a variable or an option. One that ends in `_FILE` or the like only says where the secret is."""
    return bool(_SECRET_NAME.search(name)) and not name.upper().endswith(("FILE", "PATH", "DIR"))


def _named_secrets(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while name := _NAME.search(text, position):
        position = name.end()
        if is_secret_name(name[0][:-1]) and (value := _VALUE.match(text, position)):
            position = value.end()
            yield value
