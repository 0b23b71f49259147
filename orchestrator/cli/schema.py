"""`orchestrate schema suite|inventory|result`"""

import argparse
import json

from orchestrator.catalogue.result.schema import result_schema
from orchestrator.config.schemas import inventory_schema, suite_schema

_SCHEMAS = {"suite": suite_schema, "inventory": inventory_schema, "result": result_schema}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", type=str.lower, choices=_SCHEMAS)


def run(args: argparse.Namespace) -> int:
    print(json.dumps(_SCHEMAS[args.name](), indent=1))
    return 0
