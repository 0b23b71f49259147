"""`orchestrate history FOLDER | s3://BUCKET/PREFIX`"""

import argparse
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from device_agents.errors import UsageError
from device_agents.ownership.cache import write_entry
from device_agents.ownership.outputs import check_output, write_output
from orchestrator.catalogue.metrics import METRICS, metric_named
from orchestrator.catalogue.text import printable, slug
from orchestrator.cli import options
from orchestrator.publish.manifest import Listed, each_once
from orchestrator.report.history.series import build_history
from orchestrator.runfolder import dump_json
from orchestrator.storage.location import Location


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", type=options.named, metavar="FOLDER | s3://BUCKET/PREFIX", help="where the runs are")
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
    from orchestrator.report.history.render import render_page, render_text

    if args.last < 1:
        raise UsageError(f"--last must be at least 1, not {args.last}")
    if args.output:
        check_output(args.output, "report")
    if "://" in args.url:
        from orchestrator.publish.catalog import brought_up_to_date, newest_first
        from orchestrator.storage.client import connect, explained

        prefix = Location.parse(args.url)
        with explained("read", prefix, UsageError):
            client = connect()
            place = str(prefix)
            found = brought_up_to_date(client, _chosen(args, place, newest_first(client, prefix)))
    else:
        from orchestrator.publish.folders import runs_under

        folder = options.path(args.url).absolute()
        place = str(folder)
        found = _chosen(args, place, runs_under(folder))
    runs = [{**one.manifest, "url": one.url, "branch": one.branch} for one in found]
    history = build_history(place, runs, args.model, args.device, args.metric)
    if not (history["series"] or history["failing"]) and (args.model or args.device or args.metric):
        raise UsageError(
            "No stored figure matches --model, --device and --metric", "Leave them out to see all."
        )
    page = _write_page(render_page(history), args.output, place)
    plots = f"\n\nPlots: {printable(page)}" if page else ""
    print(dump_json(history) if args.json else f"{render_text(history)}{plots}\n", end="")
    return 0


def _chosen(args: argparse.Namespace, place: str, listed: Iterable[Listed]) -> list[Listed]:
    found = each_once(run for run in listed if args.branch in (None, run.branch))
    # The lists of files are most of a manifest, and the history has no use for them.
    runs = [
        Listed(run.url, run.manifest | {"files": {}}) for run in islice(found, min(args.last, sys.maxsize))
    ]
    if not runs:
        raise UsageError(
            f"{place} holds no complete run" + (f" of the branch {args.branch!r}" if args.branch else ""),
            "Name the address that --upload was given, or the folder that holds the run folders.",
        )
    return runs


def _write_page(page: str, output: Path | None, place: str) -> Path | None:
    if output:
        write_output(output, "report", page)
        return output
    try:
        return write_entry("history", f"{slug(place[-100:], 100)}.html", page)
    except OSError as error:
        warning = f"warning: the page was not written to the cache ({error.strerror}). Choose a file with -o."
        print(printable(warning), file=sys.stderr)
        return None
