"""`orchestrate compare BASE_RUN NEW_RUN`"""

import argparse
import sys

from orchestrator.catalogue import exit_status
from orchestrator.catalogue.quantities import parse_percentage
from orchestrator.cli import options
from orchestrator.publish.fetch import RUN_HELP

DEFAULT_DRIFT = 0.15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE_RUN", help=RUN_HELP)
    parser.add_argument("new", metavar="NEW_RUN", help="the same")
    options.add_settings(parser, "the comparison")
    parser.add_argument(
        "--drift",
        type=options.checked(parse_percentage),
        default=DEFAULT_DRIFT,
        metavar="PERCENT",
        help=f"how far the device's speed may have moved between the runs (default: {DEFAULT_DRIFT:.0%}%)",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the comparisons as JSON, and nothing else")
    form.add_argument(
        "--markdown", action="store_true", help="print them for a pull request or a job summary"
    )


def run(args: argparse.Namespace) -> int:
    from orchestrator.pipeline.compare import compare
    from orchestrator.runfolder import dump_json

    document = compare(args.base, args.new, options.settings(args).get("threshold"), args.drift)
    if args.json:
        sys.stdout.write(dump_json(document))
    elif args.markdown:
        from orchestrator.report.markdown import render

        print(render(document))
    else:
        from orchestrator.report.terminal import render_comparisons

        print(render_comparisons(document))
    return exit_status.of_document(document)
