"""Lays users' text out in a terminal, where it must stay text and keep to its column."""

import unicodedata
from collections.abc import Sequence

from orchestrator.catalogue.text import printable

WIDTH = 80


def columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(character) else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )


def _head(text: str, width: int) -> str:
    head = text[:width]
    while columns(head) > width:
        head = head[:-1]
    return head


def shorten(text: str, width: int) -> str:
    """Cuts from the middle, because namesakes tend to differ at one end."""
    if columns(text) <= width:
        return text
    tail = _head(text[::-1], (width - 1) // 2)[::-1]
    return f"{_head(text, width - 1 - columns(tail))}…{tail}"


def wrap(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Lines of at most `WIDTH` columns. `first` starts the first of them, and `rest` the others."""
    rest = " " * len(first) if rest is None else rest
    lines: list[str] = []
    for paragraph in text.splitlines() or [""]:
        remaining = printable(paragraph.expandtabs(2))
        while True:
            indent = rest if lines else first
            line = _head(remaining, WIDTH - len(indent))
            if line != remaining and remaining[len(line)] != " " and " " in line.strip():
                line = line.rpartition(" ")[0]
            lines.append((indent + line).rstrip())
            remaining = remaining[len(line) :].lstrip()
            if not remaining:
                break
    return lines


def table(rows: Sequence[Sequence[str]], align: str, indent: str = "") -> list[str]:
    """`align` has `<` or `>` for each column, or `=` for a left-aligned one that is never shortened.

    Where room is short, the widest `<` columns give way.
    """
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(columns, column)) for column in zip(*cells, strict=True)]
    flexible = [index for index, side in enumerate(align) if side == "<"]
    for _ in range(len(indent) + sum(widths) + 2 * (len(widths) - 1) - WIDTH):
        widest = max(flexible, key=widths.__getitem__)
        widths[widest] = max(widths[widest] - 1, 1)
    return [(indent + "  ".join(map(_pad, row, widths, align))).rstrip() for row in cells]


def titled_table(rows: Sequence[Sequence[str]], align: str, indent: str = "") -> list[str]:
    """Each row starts with a title, which `align` leaves out. One that finds no room gets its own line."""
    bodies = table([row[1:] for row in rows], align, "  ")
    room = WIDTH - len(indent) - max(map(columns, bodies))
    titles = [printable(row[0]) for row in rows]
    width = max((length for length in map(columns, titles) if length <= room), default=0)
    lines = []
    for title, body in zip(titles, bodies, strict=True):
        fits = columns(title) <= width
        lines += [] if fits else wrap(title, indent)
        lines.append(indent + _pad(title if fits else "", width, "<") + body)
    return lines


def _pad(cell: str, width: int, side: str) -> str:
    cell = shorten(cell, width)
    padding = " " * (width - columns(cell))
    return padding + cell if side == ">" else cell + padding
