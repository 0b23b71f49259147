"""Rebuild a run's result and report from its raw files, or write it in another tool's format."""

import argparse
import sys
from collections.abc import Callable

from device_agents.ownership.outputs import check_output, write_output
from orchestrator.catalogue.result import Document
from orchestrator.catalogue.warnings import Warn
from orchestrator.cli import options
from orchestrator.pipeline.documents import (
    analyse,
    current_document,
    refreshed_document,
    summary,
    tell,
    with_losses,
    write_report,
)
from orchestrator.publish.fetch import RUN_HELP, open_run
from orchestrator.report import html, markdown
from orchestrator.report.exports import action_benchmark, junit, pytorch_v3, spreadsheet
from orchestrator.runfolder import RunFolder, dump_json

_FORMATS: dict[str, Callable[[RunFolder, Document], str]] = {
    "html": html.render,
    "json": lambda _, document: dump_json(document),
    "markdown": lambda _, document: markdown.render(document),
    "csv": lambda _, document: spreadsheet.render(document),
    "junit": lambda _, document: junit.render(document),
    "pytorch-v3": pytorch_v3.render,
    "github-action-benchmark": action_benchmark.render,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help=RUN_HELP)
    add(
        "--format",
        choices=_FORMATS,
        default="html",
        help="html (the default) rebuilds report.html and any derived file that is stale; others are printed",
    )
    add("--reanalyse", action="store_true", help="first rebuild every derived file from the raw ones")
    options.add_verbose_option(parser)
    add("--json", action="store_const", dest="format", const="json", help="the same as --format json")
    add(
        "-o",
        "--output",
        type=options.path,
        metavar="FILE",
        help="write this file, and leave the run as it is",
    )


def run(args: argparse.Namespace) -> int:
    if args.output:
        check_output(args.output, "report")
    folder = open_run(args.run)
    if args.format == "html" and not args.output:
        document = analyse(folder) if args.reanalyse else refreshed_document(folder)
        write_report(folder, document)
        print(summary(folder, document, args.verbose))
        return 0
    write = not args.output
    document = analyse(folder, write=write) if args.reanalyse else current_document(folder, write=write)
    for result in with_losses(folder, document)["results"]:
        for warning in result["warnings"]:
            if warning["code"] == Warn.RAW_FILES_MISSING.code:
                tell(f"warning: {warning['message']}")
    text = _FORMATS[args.format](folder, document)
    if args.output:
        write_output(args.output, "report", text)
    else:
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    return 0
