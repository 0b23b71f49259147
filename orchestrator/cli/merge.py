"""`orchestrate merge RUN... --out DIR`"""

import argparse
import glob
import os
from pathlib import Path

from orchestrator.cli import options
from orchestrator.cli.outcome import show
from orchestrator.execute.display import for_standard_error
from orchestrator.pipeline import run as pipeline
from orchestrator.pipeline.merge import merge
from orchestrator.publish.fetch import open_run
from orchestrator.runfolder import PLAN, RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", metavar="RUN", help="a run folder, a folder of them, or an s3:// run"
    )
    parser.add_argument(
        "--out", type=options.path, required=True, metavar="DIR", help="the merged run's folder"
    )
    options.add_delivery_options(parser)


def run(args: argparse.Namespace) -> int:
    found = {location: _runs_at(location) for location in args.runs}
    runs = [one for group in found.values() for one in group]
    absent = [location for location, group in found.items() if not group]
    delivery = options.delivery(args)
    merged = merge(runs, absent, args.out, args.command_line, delivery)
    return show(pipeline.conclude(merged, delivery, for_standard_error()), args)


def _runs_at(location: str) -> list[RunFolder]:
    if "://" in location:
        return [open_run(location)]
    paths = [Path(name) for name in ([location] if os.path.exists(location) else sorted(glob.glob(location)))]
    runs = []
    for path in paths:
        if path.is_file() or (path / PLAN).exists():
            runs.append(RunFolder.open(path))
        else:
            runs += [RunFolder.open(plan) for plan in sorted(path.glob(f"*/{PLAN}"))]
    return runs
