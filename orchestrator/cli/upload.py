"""Upload a run folder to S3, or finish an upload that failed."""

import argparse
from pathlib import Path

from orchestrator.runfolder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder")
    parser.add_argument("url", metavar="URL", help="s3://BUCKET/PREFIX; the run goes to PREFIX/RUN_ID")


def run(args: argparse.Namespace) -> int:
    from orchestrator.publish.s3 import upload_run

    print(upload_run(RunFolder.open(args.run), args.url))
    return 0
