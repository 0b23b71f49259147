"""`orchestrate cache [--clear [KIND...]]`"""

import argparse
import sys

from device_agents.host.files import cache_dir
from device_agents.ownership.earlier_cache import left_alone
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.units import BYTES
from orchestrator.report.layout import table
from orchestrator.runfolder import dump_json
from orchestrator.storage import cache

_NAMED = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summary = f"empty it, or only these of {', '.join(cache.KINDS)}"
    parser.add_argument("--clear", nargs="*", choices=list(cache.KINDS), metavar="KIND", help=summary)
    parser.add_argument("--json", action="store_true", help="print what it holds as JSON, and nothing else")


def run(args: argparse.Namespace) -> int:
    limit = cache.limit()
    if args.clear is not None:
        chosen = cache.entries(dict.fromkeys(args.clear) or cache.KINDS)
        removed = cache.remove(chosen)
        kept = " The rest is in use by a running command." * (len(removed) < len(chosen))
        freed = BYTES.show(sum(entry.size for entry in removed))
        print(f"Freed {freed}.{kept}", file=sys.stderr if args.json else sys.stdout)
        _tell_left_alone()
    held = cache.entries()
    sizes = {kind: [entry.size for entry in held if entry.kind == kind] for kind in cache.KINDS}
    if args.json:
        kinds = {kind: {"entries": len(each), "bytes": sum(each)} for kind, each in sizes.items()}
        sys.stdout.write(dump_json({"path": str(cache_dir()), "limit_bytes": limit, "kinds": kinds}))
        return 0
    rows = [(kind, str(len(each)), BYTES.show(sum(each))) for kind, each in sizes.items()]
    total = ("total", str(len(held)), BYTES.show(sum(entry.size for entry in held)))
    print(printable(cache_dir()), *table([("Kind", "Entries", "Size"), *rows, total], "<>>"), sep="\n")
    print(f"The limit is {BYTES.show(limit)}; ${cache.LIMIT_VARIABLE} sets it.")
    return 0


def _tell_left_alone() -> None:
    if names := [str(path.relative_to(cache_dir())) for path in left_alone()]:
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        listed = printable(", ".join(names[:_NAMED]))
        print(f"Left alone, since they may be yours: {listed}{more}.", file=sys.stderr)
