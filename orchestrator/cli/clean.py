"""`orchestrate clean`: removes the product's own folder from devices."""

import argparse
import os
import sys
from contextlib import closing

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceBusy, Problem
from device_agents.shell import open_shell_agent
from orchestrator.catalogue import exit_status
from orchestrator.catalogue.text import printable
from orchestrator.cli.options import add_device_options
from orchestrator.config.inventory import load_inventory
from orchestrator.plan.devices import expand, resolve

NOTHING_KEPT = {"ios": "delete the app to remove its files", "devicefarm": "the farm wipes its own devices"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_options(
        parser, "an inventory name or tag, a phone's model, or a URL; repeatable (default: local)"
    )
    parser.add_argument("--all", action="store_true", help="every device of the inventory as well")


def run(args: argparse.Namespace) -> int:
    inventory = load_inventory(args.devices)
    names = expand([*(args.device_names or ()), *(inventory if args.all else ())] or ["local"], inventory)
    specs = {spec.name: spec for name in names for spec in resolve(name, inventory)}
    cleaned = [_clean(spec) for spec in specs.values()]
    return 0 if all(cleaned) else exit_status.FAILED


def _clean(spec: DeviceSpec) -> bool:
    if spec.scheme in NOTHING_KEPT:
        print(printable(f"{spec.name}: skipped; {NOTHING_KEPT[spec.scheme]}"))
        return True
    try:
        with closing(open_shell_agent(spec)) as agent:
            agent.acquire(f"`orchestrate clean` on {os.uname().nodename} (pid {os.getpid()})")
            freed = agent.clean()
    except Problem as problem:
        later = ". Try again when that run has ended." if isinstance(problem, DeviceBusy) else ""
        print(printable(f"error: {spec.name} was not cleaned: {problem}{later}", lines=True), file=sys.stderr)
        return False
    print(printable(f"{spec.name}: freed {freed / 2**20:,.1f} MiB"))
    return True
