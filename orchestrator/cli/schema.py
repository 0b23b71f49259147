"""`orchestrate schema suite|inventory|result`"""

import argparse
import json
from pathlib import Path

RESULT_SCHEMA = Path(__file__).parent.parent / "schemas" / "result.schema.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", type=str.lower, choices=("suite", "inventory", "result"))


def run(args: argparse.Namespace) -> int:
    from orchestrator.config.schemas import inventory_schema, suite_schema

    if args.name == "result":
        schema = json.loads(RESULT_SCHEMA.read_bytes())
    else:
        schema = suite_schema() if args.name == "suite" else inventory_schema()
    print(json.dumps(schema, indent=1))
    return 0
