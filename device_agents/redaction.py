"""Keeps the secrets in URLs out of messages and records. Every `Problem` and stored command passes here."""

import re

# A path collapses `//` to `/`. A password may hold `/`, `?` or `@`, so it runs to the word's last `@`.
_SCHEME = r"\b[a-z][a-z0-9+.-]{1,15}:/{1,2}"
_HOST_AND_PORT = r"(?:localhost|[\w-]+(?:\.[\w-]+)+|\[[0-9a-f:]+\]):[0-9]{1,5}(?:/|$)"
_PASSWORD = re.compile(rf"({_SCHEME})(?!{_HOST_AND_PORT})([^/\s:]*):\S*@", re.IGNORECASE)
_WEB_USER = re.compile(r"(\bhttps?:/{1,2})[^/\s]*@", re.IGNORECASE)  # often a token
_REST = r"""[^\s'"`]*?(?=[.,:;)]?(?:[\s'"`]|$))"""
_WEB_QUERY = re.compile(rf"(\bhttps?:/{{1,2}}[^\s?#]*)[?#]{_REST}", re.IGNORECASE)
# Elsewhere `?` and `#` may belong to a name, as in an S3 key.
_QUERY = re.compile(rf"({_SCHEME}[^\s?]*)\?[\w.-]+={_REST}", re.IGNORECASE)


def without_secrets(text: str) -> str:
    """Drops the password and the query of each URL in the text."""
    if ":/" not in text:
        return text
    text = _WEB_USER.sub(r"\1", _PASSWORD.sub(r"\1\2@", text))
    return _QUERY.sub(r"\1", _WEB_QUERY.sub(r"\1", text))
