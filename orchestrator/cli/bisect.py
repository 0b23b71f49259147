"""`orchestrate bisect BUILD.pte...`"""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from device_agents.errors import UsageError
from orchestrator.catalogue.metrics import judged, metric_named
from orchestrator.cli import options

if TYPE_CHECKING:
    from orchestrator.plan.model import Build, Plan, Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from_git = "%(prog)s --git GOOD..BAD [--build COMMAND] [MODEL.pte] [options]"
    parser.usage = f"%(prog)s BUILD.pte... [options]\n       {from_git}"
    parser.add_argument(
        "targets",
        nargs="*",
        type=options.named,
        metavar="BUILD.pte",
        help="the builds, the oldest first; with --git, the model's path, unless --build writes just one",
    )
    add = parser.add_argument_group("the search").add_argument
    add("--git", type=options.named, metavar="GOOD..BAD", help="search these commits of this checkout")
    add("--build", type=options.named, metavar="COMMAND", help="a shell command that writes a commit's .pte")
    add(
        "--metric",
        type=options.checked(_paired_metric),
        metavar="NAME",
        help="what became worse (default: latency, or a language model's decode rate)",
    )
    options.add_settings(parser.add_argument_group("the comparison"), "the comparison")
    options.add_run_options(parser, exports=False)


def run(args: argparse.Namespace) -> int:
    from orchestrator.cli.outcome import start_or_resume

    if args.resume and args.build:
        from orchestrator.plan import build_command
        from orchestrator.runfolder import RunFolder

        build_command.remember(RunFolder.open(args.resume).plan.run_id, args.build)
    return start_or_resume(args, lambda: _plan(args))


def _paired_metric(spelling: str) -> str:
    metric = metric_named(spelling)
    if not (metric.judging and metric.judging.paired):
        names = ", ".join(judging.name for _, judging in judged() if judging.paired)
        raise UsageError(f"`ab` does not judge {metric.title}", f"It judges: {names}.")
    return metric.judging.name


def _plan(args: argparse.Namespace) -> "Plan":
    from orchestrator.config.inventory import load_inventory
    from orchestrator.plan.builds import plan_search
    from orchestrator.plan.devices import expand
    from orchestrator.plan.model import Bisection
    from orchestrator.plan.targets import model_workloads

    inventory = load_inventory(args.devices)
    first, *others = model_workloads(Path(), options.for_pairs(options.overrides(args)))
    device, *more = expand(first.devices, inventory)
    if others or more:
        raise UsageError("bisect takes one device, and one value of each setting", "Run a search for each.")
    builds, recipe = _builds(args)
    bisection = Bisection(
        builds, first.settings, device, first.methods, first.default_passes, args.metric, recipe
    )
    return plan_search(bisection, inventory, args.command_line, options.delivery(args))


def _builds(args: argparse.Namespace) -> tuple[tuple["Build", ...], "Recipe | None"]:
    from orchestrator.plan.builds import builds_of, by_number, in_order
    from orchestrator.plan.commits import commits_of
    from orchestrator.plan.model import Recipe
    from orchestrator.plan.targets import matching_paths

    if bool(args.git) != bool(args.build) and not (args.git and args.targets):
        remedy = "Write --git GOOD..BAD --build 'COMMAND', or name a committed model in place of --build."
        raise UsageError("--git and --build go together", remedy)
    if not args.git:
        names = [
            name for target in in_order(args.targets) for name in by_number(map(str, matching_paths(target)))
        ]
        return builds_of(list(map(Path, names))), None
    if len(args.targets) > 1 or any(map(os.path.isabs, args.targets)):
        raise UsageError(
            "With --git, name at most the one model that the command writes",
            "Give its path from this folder.",
        )
    return commits_of(args.git, Path.cwd()), Recipe(os.getcwd(), args.build, next(iter(args.targets), None))
