"""List the runs under an S3 prefix, and plot each figure over commits."""

import argparse
import sys
from itertools import islice

from device_agents.errors import UsageError
from device_agents.files import cache_dir, write_atomically
from orchestrator.catalogue.metrics import METRICS, metric_named
from orchestrator.catalogue.text import printable, slug
from orchestrator.cli import options
from orchestrator.runfolder import dump_json
from orchestrator.storage.location import Location


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", metavar="s3://BUCKET/PREFIX", help="where the runs were uploaded")
    add("--branch", help="only this branch's runs; a pull request's is pr/NUMBER")
    add("--last", type=int, default=200, metavar="N", help="how many runs to read (default: 200)")
    add("--model", action="append", default=[], metavar="NAME", help="plot only this model; repeatable")
    add("--device", action="append", default=[], metavar="NAME", help="plot only this device; repeatable")
    names = [metric.name for metric in METRICS]
    metric = options.checked(lambda spelling: metric_named(spelling).name)
    add("--metric", action="append", default=[], type=metric, metavar="NAME", help=f"of {', '.join(names)}")
    add("-o", "--output", type=options.path, metavar="FILE", help="the page of plots (default: in the cache)")
    add("--json", action="store_true", help="print the runs, series and steps as JSON, and nothing else")


def run(args: argparse.Namespace) -> int:
    from orchestrator.publish.catalog import newest_first
    from orchestrator.report.history.render import render_page, render_text
    from orchestrator.report.history.series import build_history
    from orchestrator.storage.client import connect, explained

    if args.last < 1:
        raise UsageError(f"--last must be at least 1, not {args.last}")
    prefix = Location.parse(args.url)
    with explained("read", prefix, UsageError):
        found = (run for run in newest_first(connect(), prefix) if args.branch in (None, run.branch))
        # The lists of files are most of a manifest, and the history has no use for them.
        runs = [
            {**run.manifest, "files": None, "url": str(run.location), "branch": run.branch}
            for run in islice(found, min(args.last, sys.maxsize))
        ]
    if not runs:
        raise UsageError(
            f"{prefix} holds no complete run" + (f" of the branch {args.branch!r}" if args.branch else ""),
            "Name the address that --upload was given.",
        )
    history = build_history(str(prefix), runs, args.model, args.device, args.metric)
    if not history["series"] and (args.model or args.device or args.metric):
        raise UsageError(
            "No stored figure matches --model, --device and --metric", "Leave them out to see all."
        )
    page = args.output or cache_dir() / "history" / f"{slug(args.url, 100)}.html"
    plots = f"\n\nPlots: {printable(page)}"
    try:
        write_atomically(page, render_page(history))
    except OSError as error:
        if args.output:
            raise
        plots = ""
        print(
            printable(f"warning: {page} was not written ({error.strerror}). Choose a file with -o."),
            file=sys.stderr,
        )
    print(dump_json(history) if args.json else f"{render_text(history)}{plots}\n", end="")
    return 0
