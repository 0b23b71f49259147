"""`orchestrate [MODEL.pte | SUITE.yaml]...`"""

import argparse

from device_agents.errors import UsageError
from orchestrator.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [MODEL.pte | hf:NAME | file.py:function | SUITE.yaml]... [options]"
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="MODEL",
        help="a file, something to export, or a suite (default: suite.yaml, else the demo model)",
    )
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and touch no device")
    parser.add_argument("--shard", metavar="I/N", help="run one entry of `orchestrate matrix`")
    options.add_budget_option(parser)
    options.add_settings(parser, "ranking")
    options.add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    from orchestrator.cli.outcome import start_or_resume
    from orchestrator.plan.request import Request

    request = Request(args.targets, options.overrides(args), args.devices, options.delivery(args), args.shard)
    if args.dry_run and args.resume:
        raise UsageError(
            "--dry-run cannot preview --resume", "`orchestrate report DIR` shows what a run lacks."
        )
    if args.dry_run:
        from orchestrator.cli.dry_run import print_plan

        return print_plan(request, args.json)
    return start_or_resume(args, lambda: request.plan(args.command_line))
