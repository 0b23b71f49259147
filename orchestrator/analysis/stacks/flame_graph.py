"""Draws folded stacks as one SVG, without scripts or other files."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import escape

from orchestrator.analysis.stacks.folding import Stack
from orchestrator.catalogue.text import printable

WIDTH, MARGIN, HEADER, ROW = 1400, 10, 56, 17
CHARACTER_WIDTH = 6.7  # of the 11 px monospace labels
NARROWEST = 0.2  # px; narrower frames are left out
DEEPEST = 300
STYLE = (
    "text{font:11px ui-monospace,Menlo,monospace;fill:#111}g text{pointer-events:none}"
    ".title{font:600 16px sans-serif}.note{font:12px sans-serif;fill:#555}g:hover rect{stroke:#111}"
)


@dataclass
class _Node:
    samples: int = 0
    children: dict[str, "_Node"] = field(default_factory=dict)


@dataclass(frozen=True)
class _Box:
    name: str
    depth: int
    first_sample: int
    samples: int


def flame_graph(stacks: Mapping[Stack, int], title: str, note: str) -> str:
    """`stacks` must hold at least one sample."""
    root = _merge(stacks)
    scale = (WIDTH - 2 * MARGIN) / root.samples
    boxes = list(_boxes(_Box("all", 0, 0, root.samples), root, NARROWEST / scale))
    height = HEADER + (max(box.depth for box in boxes) + 1) * ROW + MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}">',
        f"<style>{STYLE}</style>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text class="title" x="{MARGIN}" y="24">{_xml(title)}</text>',
        f'<text class="note" x="{MARGIN}" y="43">{_xml(note)}</text>',
        *(_draw(box, scale, height, root.samples) for box in boxes),
        "</svg>\n",
    ]
    return "\n".join(lines)


def _merge(stacks: Mapping[Stack, int]) -> _Node:
    root = _Node()
    for stack, samples in stacks.items():
        node = root
        node.samples += samples
        for name in stack[:DEEPEST]:
            node = node.children.setdefault(name, _Node())
            node.samples += samples
    return root


def _boxes(box: _Box, node: _Node, fewest_samples: float) -> Iterator[_Box]:
    yield box
    first_sample = box.first_sample
    for name, child in sorted(node.children.items()):
        if child.samples >= fewest_samples:
            yield from _boxes(_Box(name, box.depth + 1, first_sample, child.samples), child, fewest_samples)
        first_sample += child.samples


def _draw(box: _Box, scale: float, height: int, total: int) -> str:
    x, width = MARGIN + box.first_sample * scale, box.samples * scale
    y = height - MARGIN - (box.depth + 1) * ROW
    tip = f"{box.name} ({box.samples:,} samples, {box.samples / total:.2%})"
    return (
        f"<g><title>{_xml(tip)}</title>"
        f'<rect x="{x:.2f}" y="{y}" width="{width:.2f}" height="{ROW - 1}" fill="{_colour(box.name)}"/>'
        f'<text x="{x + 3:.2f}" y="{y + 12}">{_xml(_label(box.name, width))}</text></g>'
    )


def _label(name: str, width: float) -> str:
    """Namespaces go first: the end of a qualified name tells the most."""
    room = int((width - 6) / CHARACTER_WIDTH)
    if len(name) <= room:
        return name
    short = name.replace("(anonymous namespace)::", "").partition("(")[0]
    short = short.partition("<")[0].rpartition("::")[2] or name
    if len(short) <= room:
        return short
    return short[: room - 1] + "…" if room >= 4 else ""


def _colour(name: str) -> str:
    """Warm colours, the same for a name in every graph; pale for a library without symbols."""
    shade = zlib.crc32(name.encode(errors="replace"))
    saturation = 30 if name.startswith("[") else 90
    return f"hsl({10 + shade % 42},{saturation}%,{64 + shade // 42 % 12}%)"


def _xml(text: str) -> str:
    return escape(printable(text))
