"""The flags that `run` and `ab` share."""

import argparse
import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from device_agents.errors import UsageError
from orchestrator.catalogue.quantities import parse_duration
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH, PASSES, Settings
from orchestrator.plan.model import Delivery

_DEFAULTS = Settings()


def add_device_options(parser: argparse._ActionsContainer, what: str) -> None:
    parser.add_argument("--device", action="append", dest="device_names", metavar="NAME|URL", help=what)
    add_inventory_option(parser)


def add_inventory_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--devices",
        type=path,
        metavar="FILE",
        help="the inventory (default: $ORCHESTRATE_DEVICES, devices.yaml)",
    )


def add_delivery_options(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add("--upload", metavar="s3://BUCKET/PREFIX", help="upload the run folder")
    add("--trace-url", metavar="TEMPLATE", help="also write each trace to this path or s3:// URL")
    add(
        "--export-perfetto", action="store_true", help="print links that open the uploaded traces in Perfetto"
    )
    add("--json", action="store_true", help="print result.json on standard output, and nothing else")


def add_run_options(parser: argparse.ArgumentParser) -> None:
    where = parser.add_argument_group("devices")
    add_device_options(
        where, "an inventory name or tag, a phone's model, or a URL; repeatable (default: local)"
    )
    where.add_argument(
        "--wait",
        type=checked(parse_duration),
        metavar="S",
        help="how long to wait for a busy device (default: 600)",
    )

    group = parser.add_argument_group("measuring")
    group.add_argument(
        "--method", action="append", metavar="M", help="a method or a pattern; repeatable (default: forward)"
    )

    def setting(flag: str, metavar: str, summary: str) -> None:
        name = flag.removeprefix("--").replace("-", "_")
        group.add_argument(flag, type=setting_parser(name), metavar=metavar, help=summary)

    def switch(flag: str, summary: str) -> None:
        group.add_argument(flag, action="store_true", default=None, help=summary)

    setting("--passes", "a,b", f"of {', '.join(PASSES)} (default: all but stacks)")
    setting("--threads", "N", "size of the thread pool")
    setting("--cpus", "big|little|LIST", "the cores to run on, such as 0,4-7")
    setting("--launches", "N", "fresh processes to time (default: by the time budget)")
    setting("--iterations", "N", "timed inferences in each launch (default: by the time budget)")
    setting("--warmup", "N", "untimed inferences before them (default: by the time budget)")
    setting("--time-budget", "S", "seconds to spend on timing each model, or on a verdict")
    setting("--timeout", "S", f"longest time for one launch (default: {_DEFAULTS.timeout:g})")
    setting("--seed", "N", "seed of the generated inputs and of the order of turns")
    setting("--load-mode", "read|mmap", "read the model into memory, or map it (default: read)")
    setting("--memory-events", "N", "the most events that the memory pass logs")
    setting("--cooldown", "S", f"longest wait for a hot device (default: {_DEFAULTS.cooldown:g})")
    switch("--stable-clocks", "use fixed-performance mode or the performance governor, then restore it")
    setting("--counters", "a,b", "the events to count, such as cycles,instructions")
    setting("--counter-source", "SOURCE", "auto, perf_event or simpleperf")
    switch("--profile-details", "add shapes, dtypes and source lines to the operator table")

    group = parser.add_argument_group("the runner")
    setting("--executorch", "VERSION", f"the runtime to build against (default: {DEFAULT_EXECUTORCH})")
    setting("--runner", "PATH", "a bundle from `orchestrate runner build`, instead of building one")

    group = parser.add_argument_group("inputs and outputs")
    setting("--inputs", "FILE", "a .npy or .npz file (default: the export's inputs, else seeded ones)")
    setting("--atol", "X", "absolute tolerance of the output check")
    setting("--rtol", "X", "relative tolerance of the output check")
    setting("--min-sqnr", "DB", "lowest signal-to-noise ratio that passes the output check")

    results = parser.add_argument_group("results")
    results.add_argument("--out", type=path, metavar="DIR", help="the run folder (default: runs/RUN_ID)")
    results.add_argument("--resume", type=path, metavar="DIR", help="finish an interrupted run")
    add_delivery_options(results)


def overrides(args: argparse.Namespace) -> dict[str, Any]:
    """The settings that the user gave, plus `devices` and `methods`."""
    given = {setting.name: getattr(args, setting.name, None) for setting in fields(Settings)}
    given["devices"] = args.device_names and tuple(args.device_names)
    if methods := getattr(args, "method", None):
        given["methods"] = tuple(name for names in methods for name in names.split(","))
    return {key: value for key, value in given.items() if value is not None}


def delivery(args: argparse.Namespace, suite_upload: str | None = None) -> Delivery:
    return Delivery(args.upload or suite_upload, args.trace_url, args.export_perfetto)


def path(text: str) -> Path:
    if not text:  # an unset shell variable, which would otherwise mean the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(text))


def setting_parser(name: str) -> Callable[[str], Any]:
    """A flag takes what the suite's key of the same name takes."""

    def parse(text: str) -> Any:
        from orchestrator.config.setting_values import parse_setting

        return parse_setting(name, text)

    return checked(parse)


def checked(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Lets argparse put the flag's name before a parser's complaint."""

    def convert(text: str) -> Any:
        try:
            return parse(text)
        except (UsageError, ValueError) as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return convert
