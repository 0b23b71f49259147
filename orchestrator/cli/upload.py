"""Upload a run folder to S3, or finish an upload that failed."""

import argparse
from pathlib import Path

from orchestrator.pipeline.documents import current_document, write_report
from orchestrator.runfolder import REPORT, RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder")
    parser.add_argument("url", metavar="URL", help="s3://BUCKET/PREFIX; the run goes to PREFIX/RUN_ID")
    parser.add_argument(
        "--export-perfetto", action="store_true", help="print a fresh link that opens each trace in Perfetto"
    )


def run(args: argparse.Namespace) -> int:
    from orchestrator.publish.perfetto import share_traces
    from orchestrator.publish.s3 import upload_run

    folder = RunFolder.open(args.run)
    document = current_document(folder)
    if not (folder.path / REPORT).exists():
        write_report(folder, document)
    print(upload_run(folder, args.url))
    if args.export_perfetto:
        print(*share_traces(folder, document, args.url), sep="\n")
    return 0
