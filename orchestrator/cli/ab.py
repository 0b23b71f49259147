"""`orchestrate ab BASE.pte [NEW.pte]`"""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from device_agents.errors import UsageError
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.settings import SETTINGS, flag_of
from orchestrator.cli import options

if TYPE_CHECKING:
    from orchestrator.plan.model import Plan
    from orchestrator.plan.workload import Workload

_SIDES = ("base", "new")
_SIDE_SETTINGS = [name for name, setting in SETTINGS.items() if setting.by_side]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s BASE.pte [NEW.pte] [options]"
    parser.add_argument(
        "targets",
        nargs="*",
        type=options.named,
        metavar="BASE.pte [NEW.pte]",
        help="two models, or one to run under two settings",
    )
    group = parser.add_argument_group("the comparison")
    options.add_settings(group, "the comparison")
    for name in _SIDE_SETTINGS:
        flag = flag_of(name)
        for side in _SIDES:
            group.add_argument(
                f"--{side}{flag[1:]}",
                type=options.setting_parser(name),
                metavar=SETTINGS[name].metavar,
                help=f"{flag} for the {side} side alone",
            )
    options.add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    from orchestrator.cli.outcome import start_or_resume

    return start_or_resume(args, lambda: _plan(args))


def _plan(args: argparse.Namespace) -> "Plan":
    from orchestrator.config.inventory import load_inventory
    from orchestrator.plan.build import build_plan

    if len(args.targets) not in (1, 2):
        raise UsageError(
            f"ab takes two models, not {len(args.targets)}", "Run `orchestrate ab BASE.pte NEW.pte`."
        )
    bases, news = _workloads(args, "base", 0), _workloads(args, "new", -1)
    if len(bases) != len(news):
        raise UsageError(
            "One side has several values of a setting, and the other has not",
            "Give a list to the flag that both sides share, or one value to each side.",
        )
    pairs = [_told_apart(args, *pair) for pair in zip(bases, news, strict=True)]
    return build_plan([], load_inventory(args.devices), args.command_line, options.delivery(args), pairs)


def _told_apart(args: argparse.Namespace, base: "Workload", new: "Workload") -> tuple["Workload", "Workload"]:
    if len(args.targets) == 1 and base.settings == new.settings:
        raise UsageError(
            "The two sides are the same",
            "Name a second model, or set one side apart, as with --new-threads or --new-executorch.",
        )
    unlike = [name for name in _SIDE_SETTINGS if getattr(base.settings, name) != getattr(new.settings, name)]
    base, new = (
        replace(
            side,
            variant={
                **side.variant,
                **{name: str(getattr(side.settings, name) or "default") for name in unlike},
            },
        )
        for side in (base, new)
    )
    return base, new


def _workloads(args: argparse.Namespace, side: str, position: int) -> list["Workload"]:
    from orchestrator.plan.targets import model_path, model_workloads

    overrides = options.overrides(args)
    own = {name: value for name in _SIDE_SETTINGS if (value := getattr(args, f"{side}_{name}")) is not None}
    if "executorch" in own:
        overrides.pop("runner", None)  # a shared bundle would silently overrule it
    if "passes" in overrides and not any(PASSES_BY_NAME[name].paired for name in overrides["passes"]):
        overrides["passes"] = ("timing", *overrides["passes"])
    return model_workloads(model_path(args.targets[position]), overrides | own)
