"""Users' and devices' text, made safe for where it goes."""

import re
import unicodedata
from collections.abc import Collection, Iterable

# Words that people reach for, and that look nothing like the valid ones.
_SYNONYMS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("dtype", "dtypes", "quantize", "quantization"), ("precisions", "precision")),
    **dict.fromkeys(("file", "model", "glob", "source"), ("models", "path")),
    **dict.fromkeys(("spec", "hf"), ("export",)),
    **dict.fromkeys(("host", "address", "serial"), ("url",)),
    **dict.fromkeys(("memory", "rss"), ("peak_memory",)),
    "checksum": ("sha256",),
}


def printable(text: object, *, lines: bool = False) -> str:
    """Spells out what a terminal would act on. With `lines`, tabs and line breaks stay."""
    return "".join(
        character
        if character.isprintable()
        or unicodedata.category(character) == "Zs"
        or (lines and character in "\t\n")
        else character.encode("unicode_escape").decode()
        for character in str(text)
    )


def slug(text: str, limit: int = 40) -> str:
    """A readable file name for `text`. Different texts may share one."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text)[:limit].strip("-_") or "x"


def nearest(word: str, choices: Iterable[str]) -> str:
    """A question that suggests the closest choices, or nothing when none is close."""
    import difflib

    matches = difflib.get_close_matches(word, list(choices), n=3)
    return f"Did you mean {' or '.join(map(repr, matches))}?" if matches else ""


def suggestion(written: str, valid: Collection[str], plural: str) -> str:
    import difflib

    listing = f"Valid {plural}: {', '.join(valid)}."
    nearest = [word for word in _SYNONYMS.get(written.casefold(), ()) if word in valid]
    nearest += difflib.get_close_matches(written.casefold()[:100], valid, n=1, cutoff=0.5)
    return f"Did you mean `{nearest[0]}`? {listing}" if nearest else listing


def folded(word: str) -> str:
    return re.sub(r"[-_\s]", "", word.casefold())
