"""Reads YAML as people type and save it, into nodes that keep their lines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import yaml

from device_agents.errors import UsageError
from orchestrator.catalogue.text import folded
from orchestrator.config.node import VARIABLE, FileError, Node

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # with aliases expanded
MAX_DEPTH = 32

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "null", "Null", "NULL", "~")
_CURLY_QUOTED = re.compile("[\u2018\u201c\u201e](.*)[\u2019\u201d\u201c]")
# YAML would take the braces of `[${VAR}]` for a mapping, so they pass the parser as private characters.
_HIDE_BRACES = str.maketrans("{}", "\ue000\ue001")
_SHOW_BRACES = str.maketrans("\ue000\ue001", "{}")
_INDENTATION = re.compile(r"^[ \t]*(?:-[ \t]+)*", re.MULTILINE)


def read_yaml(path: Path) -> Node:
    text = VARIABLE.sub(lambda variable: variable[0].translate(_HIDE_BRACES), _read_text(path))
    tab = next((indent for indent in _INDENTATION.finditer(text) if "\t" in indent[0]), None)
    if tab is None:
        return _parse(path, text)
    return _parse_with_tabs(path, text, text.count("\n", 0, tab.start()) + 1)


class _Decoder(yaml.reader.Reader):
    def check_printable(self, data: str) -> None:
        """Left to `_read_text`, which knows the line."""


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}", "Check the path.") from error
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes", "Split it, or use globs.")
    try:
        text = _Decoder(content).buffer.removesuffix("\0")
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise FileError(f"{path}:{line}: is not UTF-8 or UTF-16 text", "Save the file as UTF-8.") from error
    text = re.sub(r"\r+\n|\r", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
    text = re.sub("[\ufeff\u200b]", "", text).rstrip("\x1a")
    if control := re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", text):
        line = text.count("\n", 0, control.start()) + 1
        remedy = "If it is a YAML file, save it as UTF-8."
        raise FileError(f"{path}:{line}: holds the control character {control[0]!r}", remedy)
    # Blanks out Markdown's fences, which come along when a file is copied from a page.
    return re.sub(r"^[ \t]+(?=#|$)|^```\w*[ \t]*$", "", text, flags=re.MULTILINE)


def _parse_with_tabs(path: Path, text: str, first_line: int) -> Node:
    """YAML forbids tabs in indentation. They are accepted where their width makes no difference."""
    readings: list[Node] = []
    mistake: FileError | None = None
    for width in (2, 4, 8):
        try:
            readings.append(_Builder(path, _expand_tabs(text, width)).document())
        except FileError as error:
            mistake = mistake or error
        except yaml.YAMLError:
            continue
    if mistake and not readings:
        raise mistake
    if not readings or any(reading != readings[0] for reading in readings):
        raise FileError(
            f"{path}:{first_line}: is indented with a tab, which leaves the file's structure unclear",
            "Indent with spaces only.",
        )
    return readings[0]


def _expand_tabs(text: str, width: int) -> str:
    return _INDENTATION.sub(lambda indent: indent[0].expandtabs(width), text)


def _parse(path: Path, text: str) -> Node:
    try:
        return _Builder(path, text).document()
    except yaml.MarkedYAMLError as error:
        # The parser's own message quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        remedy = (
            "Check the indentation, and put single quotes around a value that holds : # * ? or a backslash."
        )
        raise FileError(f"{path}:{line}: is not valid YAML ({error.problem}{context})", remedy) from None
    except yaml.YAMLError:
        raise UsageError(
            f"{path} holds characters that YAML forbids", "Save it as plain UTF-8 text."
        ) from None


class _Builder:
    """Builds from the parser's events, so that limits apply before anything is expanded."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._events: Iterator[yaml.Event] = iter(yaml.parse(text, Loader=_LOADER))
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._values = 0

    def document(self) -> Node:
        roots = [
            self._node(next(self._events), 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        filled = [root for root in roots if root.value is not None]
        if len(filled) > 1:
            raise filled[1].error("starts a second YAML document", "Remove the `---` above it.")
        return filled[0] if filled else Node(None, self._path, 1)

    def _node(self, event: yaml.Event, depth: int) -> Node:
        here = Node(None, self._path, event.start_mark.line + 1 if event.start_mark else 1)
        if depth > MAX_DEPTH:
            raise here.error(f"is nested deeper than the limit of {MAX_DEPTH} levels", "Flatten the file.")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", here)
        tag = getattr(event, "tag", None)
        if tag and not re.fullmatch(r"!|tag:yaml\.org,2002:(str|int|float|bool|seq|map)", tag):
            raise here.error(f"the YAML tag {tag} is not supported", "Remove it, or quote the value.")
        before = self._values
        self._count(1, here)
        if isinstance(event, yaml.ScalarEvent):
            node = replace(here, value=_scalar(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = replace(here, value=list(self._children(depth)))
        else:
            node = replace(here, value=self._mapping(depth))
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = (node, self._values - before)
        return node

    def _alias(self, name: str, here: Node) -> Node:
        if name not in self._anchors:
            raise here.error(
                f"no anchor &{name} is defined before this", "Quote a pattern that starts with *."
            )
        node, size = self._anchors[name]
        self._count(size, here)
        return node

    def _count(self, values: int, here: Node) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise here.error(
                f"the file passes the limit of {MAX_VALUES:,} values, with its aliases expanded",
                "Use fewer aliases, or split the file.",
            )

    def _children(self, depth: int) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield self._node(event, depth + 1)

    def _mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        children = self._children(depth)
        for key in children:
            if not isinstance(key.value, str):
                raise key.error("a key must be a plain name", "Quote it.")
            if key.value in own:
                repeated = replace(key, key=key.value)
                raise repeated.error(f"repeats the key on line {own[key.value].line}", "Keep one of the two.")
            own[key.value] = replace(next(children), line=key.line)
        merged = own.pop("<<", None)
        for source in merged.items() if merged else ():
            present = {folded(name) for name in own}
            own |= {name: child for name, child in source.entries().items() if folded(name) not in present}
        return own


def _scalar(event: yaml.ScalarEvent) -> str | None:
    text: str = event.value.translate(_SHOW_BRACES)
    if event.style:
        return text
    if quoted := _CURLY_QUOTED.fullmatch(text):
        return quoted[1]
    return None if text in _NULLS else text
