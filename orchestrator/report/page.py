"""Builds a self-contained page: styles, scripts and data in one file, drawn by the browser."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrator.catalogue.units import UNITS

ASSETS = Path(__file__).parent / "assets"
PERFETTO_SCRIPTS = ("dom.js", "perfetto.js")
CHART_SCRIPTS = (
    "vendor/uplot/uPlot.iife.min.js",
    "address.js",
    "theme.js",
    "format.js",
    "charts.js",
    "table.js",
)

# A page loads nothing, and fetches only traces from where it came from itself.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; base-uri 'none'"
)
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>ptebench</title>
<!-- Charts are drawn with uPlot.
{licence}-->
<style>{style}</style>
</head>
<body>
<noscript>This page draws itself with JavaScript.</noscript>
<script type="application/json" id="data">{data}</script>
<script>"use strict";
{script}</script>
</body>
</html>
"""


def embed(data: Any) -> str:
    """JSON in which no name can end the script element that holds it."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False, default=str).replace("<", "\\u003c")


def build_page(scripts: Sequence[str], data: Any) -> str:
    scales = {name: unit.scales for name, unit in UNITS.items()}
    return _PAGE.format(
        policy=_POLICY,
        licence=_read("vendor/uplot/LICENSE"),
        style=_read("vendor/uplot/uPlot.min.css", "style.css"),
        data=embed(data),
        script=f"const UNITS = {embed(scales)};\n{_read(*scripts)}",
    )


def _read(*names: str) -> str:
    return "\n".join((ASSETS / name).read_text(encoding="utf-8") for name in names)
