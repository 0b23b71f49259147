"""`orchestrate matrix SUITE.yaml`"""

import argparse
import json

from orchestrator.catalogue import exit_status
from orchestrator.cli import options
from orchestrator.plan.job_matrix import job_matrix
from orchestrator.plan.request import Request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suites", nargs="*", metavar="SUITE.yaml", help="default: suite.yaml")
    parser.add_argument(
        "--by", choices=("device", "host"), default="device", help="what one job covers (default: device)"
    )
    options.add_inventory_option(parser)


def run(args: argparse.Namespace) -> int:
    request = Request(args.suites or ["suite.yaml"], {}, args.devices)
    workloads, _ = request.workloads(dry_run=True)
    # One line, so that it can go straight into a step's outputs.
    print(json.dumps(job_matrix(workloads, request.inventory, by_host=args.by == "host")))
    return exit_status.DONE
