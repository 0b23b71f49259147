"""Samples of text: the lines of a `.txt`, the rows of a table or a `.jsonl`, or the files of a folder."""

import csv
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from device_agents.errors import UsageError
from orchestrator.catalogue.text import folded
from orchestrator.export.labels import Classes
from orchestrator.export.sample_files import labelled_files

_TEXT_NAMES = ("text", "sentence", "review", "content", "comment", "message", "tweet", "input", "prompt")
_LABEL_NAMES = ("label", "class", "category", "target", "sentiment", "intent")
_SEPARATORS = "\t;,|"
_PLAIN = (".txt", ".text", ".md", ".raw", "")
_HEAD_ROWS = 50
_MOSTLY = 0.75
_BLOCK_LINES = 500
_NAME_THEM = "Name the columns in its first row, such as text,label."


class Text(NamedTuple):
    name: str
    text: str
    label: str | None


class _Layout(NamedTuple):
    separator: str
    header_line: int  # 0 without a header
    width: int
    text: int
    label: int | None


def texts_in(path: Path, classes: Classes | None) -> Iterator[Text]:
    texts: Iterator[Text]
    if path.is_dir():
        files = labelled_files(path, (".txt",), "texts")
        texts = (Text(name, "".join(_lines(file)), label) for name, file, label in files)
    elif path.suffix.casefold() in (".jsonl", ".ndjson"):
        texts = _records(path)
    elif path.suffix.casefold() in (".csv", ".tsv") or (classes and _is_tabbed(path)):
        texts = _table(path, classes)
    elif path.suffix.casefold() in _PLAIN:
        texts = (Text(f"line {number}", line, None) for number, line in enumerate(_lines(path), 1))
    else:
        raise UsageError(f"{path} is no file of texts", "Give a .txt, .csv, .tsv, .jsonl or .npz file.")
    return (one._replace(text=one.text.strip()) for one in texts if one.text.strip())


def documents_in(path: Path) -> Iterator[tuple[str, Iterator[str]]]:
    """For a language model, to which a `.txt` is one text. Each has a name, and comes in blocks."""
    if path.is_dir() or path.suffix.casefold() not in _PLAIN:
        return ((one.name, iter([one.text])) for one in texts_in(path, None))
    lines = _lines(path)
    return iter([(path.name, iter(lambda: "".join(itertools.islice(lines, _BLOCK_LINES)), ""))])


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            yield from stream
    except UnicodeDecodeError as error:
        remedy = "Save it as UTF-8, which Excel calls CSV UTF-8."
        raise UsageError(f"{path} is not text in UTF-8", remedy) from error


def _is_tabbed(path: Path) -> bool:
    head = list(itertools.islice(filter(str.strip, _lines(path)), _HEAD_ROWS))
    return bool(head) and all("\t" in line.strip() for line in head)


def _column(header: Sequence[str], names: Sequence[str]) -> int | None:
    cells = [folded(cell).strip("#:*") for cell in header]
    return next((cells.index(one) for name in names for one in (name, f"{name}s") if one in cells), None)


def _records(path: Path) -> Iterator[Text]:
    for number, line in enumerate(_lines(path), 1):
        if not line.strip():
            continue
        remedy = 'Write one object on each line, such as {"text": "A fine film.", "label": 1}.'
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}, line {number}, is not JSON", remedy) from error
        record = record if isinstance(record, dict) else {"text": record}
        values = list(record.values())
        text, label = (_column(list(record), names) for names in (_TEXT_NAMES, _LABEL_NAMES))
        if text is None or not isinstance(values[text], str):
            raise UsageError(f"{path}, line {number}, has no `text`", remedy)
        yield Text(
            f"line {number}",
            values[text],
            None if label is None or values[label] is None else str(values[label]),
        )


def _rows(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the line that it starts on."""
    reader = csv.reader(_lines(path), delimiter=separator, skipinitialspace=True, strict=True)
    if separator == "\t" and not _is_quoted(path):  # tools that write tabs mostly leave quotes as they are
        reader = csv.reader(_lines(path), delimiter=separator, quoting=csv.QUOTE_NONE)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        remedy = "Put such a text in double quotes, and double the quotes inside it."
        raise UsageError(f"{path}, line {line}, has a stray quote ({error})", remedy) from error


def _is_quoted(path: Path) -> bool:
    try:
        return all(True for _ in csv.reader(_lines(path), delimiter="\t", strict=True))
    except csv.Error:
        return False


def _table(path: Path, classes: Classes | None) -> Iterator[Text]:
    layout, header = _layout(path, classes), None
    for line, cells in _rows(path, layout.separator):
        header = cells if line == layout.header_line else header
        if line <= layout.header_line or cells == header:
            continue
        if layout.width == 1:
            cells = [f"{layout.separator} ".join(filter(None, cells))]
        if any(map(str.strip, cells[layout.width :])) or len(cells) <= max(layout.text, layout.label or 0):
            raise UsageError(
                f"{path}, line {line}, has {len(cells)} of {layout.width} columns",
                f"Fill or remove that line, and put a text that holds {layout.separator!r} in double quotes.",
            )
        yield Text(f"line {line}", cells[layout.text], None if layout.label is None else cells[layout.label])


def _layout(path: Path, classes: Classes | None) -> _Layout:
    heads: dict[str, list[tuple[int, list[str]]]] = {separator: [] for separator in _SEPARATORS}
    errors = []
    for separator, head in heads.items():
        try:
            head.extend(itertools.islice(_rows(path, separator), _HEAD_ROWS))
        except UsageError as error:  # under the right separator, it comes again
            errors.append(error)
    named = [one for separator, head in heads.items() if (one := _by_header(separator, head, classes))]
    if named:
        return max(named, key=lambda one: (one.width, one.separator == ","))
    found = [
        one for separator, head in heads.items() if classes and (one := _by_labels(separator, head, classes))
    ]
    if len(found) == 1:
        return found[0]
    if len(errors) == len(heads):
        raise errors[-1]
    split = (sum(len(cells) > 1 for _, cells in head) / len(head) for head in heads.values() if head)
    has_only_labels = any(_column(cells, _LABEL_NAMES) is not None for _, cells in heads[","][:1])
    if (
        not (found or has_only_labels) and max(split, default=0) < _MOSTLY
    ):  # one column, whose texts may have commas
        return _Layout(",", 0, 1, 0, None)
    raise UsageError(f"Cannot tell which columns of {path} hold the text and the label", _NAME_THEM)


def _by_header(separator: str, head: list[tuple[int, list[str]]], classes: Classes | None) -> _Layout | None:
    """A title may stand above the header."""
    for place, (line, cells) in enumerate(head):
        text, label = _column(cells, _TEXT_NAMES), _column(cells, _LABEL_NAMES)
        below = [row for _, row in head[place + 1 :] if len(row) == len(cells)]
        if text is None and label is not None and len(cells) == 2:
            text = 1 - label
        if text is None or (place and len(cells) == 1 and any(len(row) > 1 for _, row in head[:place])):
            continue
        if label is None and classes and below:  # numbers under an unknown name may be anything
            fitting = [
                column
                for column in range(len(cells))
                if all(classes.candidates(row[column]) and not row[column].strip().isdigit() for row in below)
            ]
            label = fitting[0] if len(fitting) == 1 and fitting != [text] else None
        return _Layout(separator, line, len(cells), text, label)
    return None


def _by_labels(separator: str, head: list[tuple[int, list[str]]], classes: Classes) -> _Layout | None:
    """Two columns, of which one holds classes in every row, or in all but a header."""
    if len(head) < 2 or any(len(cells) != 2 for _, cells in head):
        return None
    fitting = [one for one in (0, 1) if all(classes.candidates(cells[one]) for _, cells in head[1:])]
    if len(fitting) != 1:
        return None
    [label], (line, first) = fitting, head[0]
    is_header = not classes.candidates(first[label]) and len(first[1 - label].split()) <= 2
    return _Layout(separator, line * is_header, 2, 1 - label, label)
