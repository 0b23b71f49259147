"""Keeps secrets out of messages and records."""

import re


def without_secrets(text: str) -> str:
    """Drops the password, query and fragment of each URL in a message."""
    text = re.sub(r"(https?://)[^/\s]*@", r"\1", text, flags=re.IGNORECASE)
    text = re.sub(r"(://[^/\s:]*):[^/\s]*@", r"\1@", text)
    return re.sub(r"(://[^\s?#]*)[?#][^\s'\"`]*", r"\1", text)
