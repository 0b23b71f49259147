"""`orchestrate inspect MODEL.pte`"""

import argparse
import json
from pathlib import Path

from orchestrator.backends.programs import built_for
from orchestrator.formats.overview import overview
from orchestrator.report.inspection import render


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.pte")
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")


def run(args: argparse.Namespace) -> int:
    model = overview(args.model)
    built = [
        {"backend": backend.id, "chips": list(one.chips), "versions": dict(one.versions)}
        for backend, each in built_for(args.model).items()
        for one in each
    ]
    whole = {**model, "built_for": built}
    print(json.dumps(whole, indent=1) if args.json else render(args.model.name, model, built))
    return 0
