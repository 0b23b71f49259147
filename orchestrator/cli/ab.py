"""`orchestrate ab BASE.pte [NEW.pte]`"""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from device_agents.errors import UsageError
from orchestrator.cli import options
from orchestrator.plan.model import Plan

if TYPE_CHECKING:
    from orchestrator.plan.workload import Workload

_SIDES = ("base", "new")
_SIDE_SETTINGS = {"executorch": "VERSION", "runner": "PATH", "threads": "N", "load_mode": "read|mmap"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s BASE.pte [NEW.pte] [options]"
    parser.add_argument(
        "targets",
        nargs="*",
        type=options.path,
        metavar="BASE.pte [NEW.pte]",
        help="two models, or one to run under two settings",
    )
    group = parser.add_argument_group("the comparison")
    add_threshold_option(group)
    for name, metavar in _SIDE_SETTINGS.items():
        flag = name.replace("_", "-")
        for side in _SIDES:
            summary = f"--{flag} for the {side} side alone"
            group.add_argument(
                f"--{side}-{flag}", type=options.setting_parser(name), metavar=metavar, help=summary
            )
    options.add_run_options(parser)


def add_threshold_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--threshold",
        type=options.setting_parser("threshold"),
        metavar="PERCENT",
        help="the smallest change that matters (default: 2%%)",
    )


def run(args: argparse.Namespace) -> int:
    from orchestrator.cli.outcome import start_or_resume

    return start_or_resume(args, lambda: _plan(args))


def _plan(args: argparse.Namespace) -> Plan:
    from orchestrator.config.inventory import load_inventory
    from orchestrator.plan.build import build_plan

    if len(args.targets) not in (1, 2):
        raise UsageError(
            f"ab takes two models, not {len(args.targets)}", "Run `orchestrate ab BASE.pte NEW.pte`."
        )
    base, new = _workload(args, "base", 0), _workload(args, "new", -1)
    if len(args.targets) == 1 and base.settings == new.settings:
        raise UsageError(
            "The two sides are the same",
            "Name a second model, or set one side apart, as with --new-threads or --new-executorch.",
        )
    unlike = [name for name in _SIDE_SETTINGS if getattr(base.settings, name) != getattr(new.settings, name)]
    base, new = (
        replace(side, variant={name: str(getattr(side.settings, name) or "default") for name in unlike})
        for side in (base, new)
    )
    inventory = load_inventory(args.devices)
    return build_plan([], inventory, args.command_line, options.delivery(args), pairs=[(base, new)])


def _workload(args: argparse.Namespace, side: str, position: int) -> "Workload":
    from orchestrator.plan.targets import model_workload

    overrides = options.overrides(args)
    own = {name: value for name in _SIDE_SETTINGS if (value := getattr(args, f"{side}_{name}")) is not None}
    if "executorch" in own:
        overrides.pop("runner", None)  # a shared bundle would silently overrule it
    if "passes" in overrides:
        overrides["passes"] = tuple(dict.fromkeys(("timing", *overrides["passes"])))
    return model_workload(args.targets[position], overrides | own)
