"""`orchestrate trace`: converts any ETDump to a Chrome trace."""

import argparse
import os
import sys
from pathlib import Path

from device_agents.errors import Problem, UsageError
from device_agents.ownership.outputs import check_output
from orchestrator.catalogue.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("etdump", type=Path, metavar="FILE.etdump", help="an ETDump, from any runner")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="TRACE.json",
        help="a name ending in .gz compresses",
    )
    parser.add_argument(
        "--tick-ns",
        type=_tick,
        default=1.0,
        metavar="NS",
        help="nanoseconds in one tick of the device's clock (default 1; 2.5 for a 400 MHz cycle counter)",
    )


def run(args: argparse.Namespace) -> int:
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # numpy would start a thread for each core, for nothing
    from orchestrator.backends.events import readable
    from orchestrator.formats.etdump import read_etdump
    from orchestrator.formats.etdump_timeline import convert

    source: Path = args.etdump
    output: Path = args.output
    if output.is_dir():
        raise UsageError(f"{output} is a folder", "Give -o a file name, such as trace.json.")
    dump = readable(read_etdump(source))
    if output.exists() and output.samefile(source):
        raise UsageError(f"{output} is the ETDump itself", "Give -o another name, such as trace.json.")
    check_output(output, "trace")
    if not len(dump):
        raise UsageError(
            f"{source} holds no timed events",
            "Record it with a runtime built with EXECUTORCH_ENABLE_EVENT_TRACER=ON, and run the method.",
        )
    try:
        timeline = convert(dump, output, args.tick_ns)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Problem(f"Cannot write {output}: {error.strerror}", "Choose another -o.") from error

    lines = [f"Wrote {len(dump):,} events to {output}. Open it at https://ui.perfetto.dev."]
    if dump.untimed_events:
        lines.append(f"Left out {dump.untimed_events:,} allocation and debug events, which have no time.")
    if moved := int(timeline.own_clock.sum()):
        lines.append(
            f"{moved:,} delegate events are on a clock of their own, whose unit may differ. "
            "They have their own thread, and start with their call."
        )
    print(printable("\n".join(lines), lines=True), file=sys.stderr)
    return 0


def _tick(text: str) -> float:
    try:
        if 1e-3 <= (value := float(text)) <= 1e9:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0.001 to 1e9")
