"""`orchestrate ab BASE.pte [NEW.pte]`, and `orchestrate ab SUITE.yaml --base FOLDER`"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from device_agents.errors import UsageError
from orchestrator.catalogue.settings import SETTINGS, flag_of
from orchestrator.cli import options

if TYPE_CHECKING:
    from orchestrator.plan.model import Plan
    from orchestrator.plan.workload import Workload

_SIDES = ("base", "new")
_SIDE_SETTINGS = [name for name, setting in SETTINGS.items() if setting.by_side]
_SIDE_AXES = {"backend": "backends", "precision": "precisions"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s BASE.pte [NEW.pte] [options]\n       %(prog)s SUITE.yaml --base FOLDER [options]"
    parser.add_argument(
        "targets",
        nargs="*",
        type=options.named,
        metavar="BASE.pte [NEW.pte]",
        help="two models, or one to run under two settings; each may be something to export",
    )
    group = parser.add_argument_group("the comparison")
    group.add_argument(
        "--base",
        type=options.path,
        metavar="FOLDER",
        help="another checkout: each case of the suite is timed against the same case of the suite there",
    )
    options.add_settings(group, "the comparison")
    options.add_budget_option(group)
    for name in _SIDE_SETTINGS:
        flag = flag_of(name)
        for side in _SIDES:
            group.add_argument(
                f"--{side}{flag[1:]}",
                type=options.setting_parser(name),
                metavar=SETTINGS[name].metavar,
                help=f"{flag} for the {side} side alone",
            )
    for name, axis in _SIDE_AXES.items():
        for side in _SIDES:
            summary = f"--{name} for the {side} side alone"
            group.add_argument(
                f"--{side}-{name}", type=options.axis_parser(axis), metavar="NAME", help=summary
            )
    for side in _SIDES:
        summary = f"--method for the {side} side alone, such as an adapter's"
        group.add_argument(f"--{side}-method", type=options.named, metavar="M", help=summary)
    options.add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    from orchestrator.cli.outcome import start_or_resume

    return start_or_resume(args, lambda: _plan_suite(args) if args.base else _plan(args))


def _plan_suite(args: argparse.Namespace) -> "Plan":
    from orchestrator.plan.base_suite import plan_against
    from orchestrator.plan.request import Request
    from orchestrator.plan.targets import default_suite, is_suite, matching_paths

    suites = [path for target in args.targets for path in matching_paths(target)]
    if strays := [path for path in suites if not is_suite(path)]:
        raise UsageError(
            f"--base takes a suite, and {strays[0]} is none",
            "For one model, run `orchestrate ab BASE.pte NEW.pte`.",
        )
    if args.base_method or args.new_method:
        raise UsageError(
            "A suite's cases are compared method by method",
            "For two methods of one model, run `orchestrate ab MODEL.pte --new-method M`.",
        )
    suites = suites or [default_suite()]
    request = Request(list(map(str, suites)), _overrides(args, "new"), args.devices, options.delivery(args))
    return plan_against(request, args.base, _overrides(args, "base"), args.command_line)


def _plan(args: argparse.Namespace) -> "Plan":
    from orchestrator.config.inventory import load_inventory
    from orchestrator.plan.build import build_plan
    from orchestrator.plan.request import supplied
    from orchestrator.plan.targets import idle_export_flags, is_suite, target_workloads

    if any(is_suite(Path(target)) for target in args.targets):
        raise UsageError(
            "A suite is compared with the same suite in another checkout",
            "Run `orchestrate ab SUITE.yaml --base FOLDER`.",
        )
    if len(args.targets) not in (1, 2):
        raise UsageError(
            f"ab takes two models, not {len(args.targets)}", "Run `orchestrate ab BASE.pte NEW.pte`."
        )
    bases, news = (
        target_workloads(args.targets[place], _overrides(args, side))
        for side, place in (("base", 0), ("new", -1))
    )
    if len(bases) != len(news):
        raise UsageError(
            "One side has several values of a setting, and the other has not",
            "Give a list to the flag that both sides share, or one value to each side.",
        )
    pairs = [_told_apart(args, *pair) for pair in zip(bases, news, strict=True)]
    inventory = load_inventory(args.devices)
    sides = [side for pair in pairs for side in pair]
    for note in idle_export_flags(sides, _overrides(args, "base") | _overrides(args, "new")):
        print(f"warning: {note}", file=sys.stderr)
    ready = supplied(sides, inventory, force=bool(args.force))
    pairs = list(zip(ready[::2], ready[1::2], strict=True))
    return build_plan([], inventory, args.command_line, options.delivery(args), pairs)


def _told_apart(args: argparse.Namespace, base: "Workload", new: "Workload") -> tuple["Workload", "Workload"]:
    alike = all(getattr(base, part) == getattr(new, part) for part in ("settings", "supply", "methods"))
    if len(args.targets) == 1 and alike:
        raise UsageError(
            "The two sides are the same",
            "Name a second model, or set one side apart, as with --new-threads or --new-executorch.",
        )
    asked = _overrides(args, "base"), _overrides(args, "new")
    unlike = [name for name in _SIDE_SETTINGS if asked[0].get(name) != asked[1].get(name)]
    base, new = (
        replace(
            side,
            variant={
                **{
                    name: str(given.get(name) or getattr(side.settings, name) or "default") for name in unlike
                },
                **side.variant,
            },
        )
        for side, given in zip((base, new), asked, strict=True)
    )
    return base, new


def _overrides(args: argparse.Namespace, side: str) -> dict[str, Any]:
    overrides = options.for_pairs(options.overrides(args))
    keys = {**{name: name for name in _SIDE_SETTINGS}, **_SIDE_AXES}
    own = {key: value for name, key in keys.items() if (value := getattr(args, f"{side}_{name}")) is not None}
    if method := getattr(args, f"{side}_method"):
        own["methods"] = (method,)
    if "executorch" in own:
        overrides.pop("runner", None)  # a shared bundle would silently overrule it
    return overrides | own
