"""`orchestrate devices`: what is configured, and what is connected."""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, replace

from device_agents.contract import DeviceSpec, Monitor
from device_agents.discovery import connected, name_to_type
from device_agents.errors import Problem
from device_agents.registry import open_agent
from device_agents.shell import ShellAgent
from orchestrator.catalogue.text import printable
from orchestrator.cli.options import add_inventory_option
from orchestrator.config.inventory import load_inventory
from orchestrator.report.layout import columns

PROBE_SECONDS = 5
MOST_AT_ONCE = 32


@dataclass(frozen=True)
class Row:
    name: str
    url: str
    tags: tuple[str, ...] = ()
    state: str = "not checked"
    model: str | None = None
    soc: str | None = None
    os: str | None = None
    detail: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inventory_option(parser)
    parser.add_argument("--json", action="store_true", help="print the list as JSON")


def run(args: argparse.Namespace) -> int:
    specs = list({"local": DeviceSpec("local", "local"), **load_inventory(args.devices)}.values())
    every = connected()
    phones = [phone for phone in every if all(spec.url not in phone.urls for spec in specs)]
    specs += [DeviceSpec(name_to_type(phone, every), phone.url) for phone in phones if phone.usable]
    with ThreadPoolExecutor(MOST_AT_ONCE) as pool:
        rows = list(pool.map(_inspect, specs))
    rows += [
        Row(phone.url, phone.url, state=phone.state, model=phone.model, detail=phone.remedy)
        for phone in phones
        if not phone.usable
    ]
    print(json.dumps([asdict(row) for row in rows], indent=2) if args.json else "\n".join(_lines(rows)))
    return 0


def _inspect(spec: DeviceSpec) -> Row:
    row = Row(spec.name, spec.url, spec.tags)
    if spec.scheme == "devicefarm":
        return row
    impatient = replace(spec, options={"link_timeout": PROBE_SECONDS, **spec.options, "retry_for": 0})
    try:
        with closing(open_agent(impatient, Monitor())) as agent:
            info = agent.probe()
            holder = agent.holder() if isinstance(agent, ShellAgent) else None
    except Problem as problem:
        return replace(row, state="unreachable", detail=str(problem))
    row = replace(row, model=info.model, soc=info.soc, os=info.os)
    return replace(row, state="busy", detail=f"Held by {holder}.") if holder else replace(row, state="ready")


def _lines(rows: list[Row]) -> list[str]:
    """No cell is shortened, since names and URLs are there to be copied."""
    table = [("NAME", "STATE", "MODEL", "SYSTEM", "URL", "TAGS")]
    for row in rows:
        table.append(
            (row.name, row.state, row.model or row.soc or "", row.os or "", row.url, ",".join(row.tags))
        )
    cells = [[printable(cell) for cell in line] for line in table]
    widths = [max(map(columns, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            cell + " " * (width - columns(cell)) for cell, width in zip(line, widths, strict=True)
        ).rstrip()
        for line in cells
    ]
    notes = [printable(f"{row.name}: {row.detail}") for row in rows if row.detail]
    return [*lines, "", *notes] if notes else lines
