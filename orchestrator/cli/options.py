"""The flags that `run` and `ab` share."""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from device_agents.errors import UsageError
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.quantities import parse_duration
from orchestrator.catalogue.settings import SETTINGS, Group, flag_of
from orchestrator.export.request import BACKENDS, DTYPES, PRECISIONS, QUANTIZATIONS

if TYPE_CHECKING:
    from orchestrator.plan.model import Delivery


def add_device_options(parser: argparse._ActionsContainer, what: str) -> None:
    parser.add_argument(
        "--device", action="append", dest="device_names", type=named, metavar="NAME|URL", help=what
    )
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
    add("--upload", type=named, metavar="s3://BUCKET/PREFIX", help="upload the run folder")
    add("--trace-url", type=named, metavar="TEMPLATE", help="also write each trace to this path or s3:// URL")
    add(
        "--export-perfetto", action="store_true", help="print links that open the uploaded traces in Perfetto"
    )
    add("--json", action="store_true", help="print result.json on standard output, and nothing else")
    add_verbose_option(parser)


def add_verbose_option(parser: argparse._ActionsContainer) -> None:
    summary = "print each pass's details and every warning, not only the short summary"
    parser.add_argument("-v", "--verbose", action="store_true", help=summary)


def add_budget_option(parser: argparse._ActionsContainer) -> None:
    def parse(text: str) -> Any:
        from orchestrator.config.rules import parse_budget

        return parse_budget(text)

    summary = "exit with 3 if a figure is past its limit, such as latency=12ms; repeatable"
    parser.add_argument(
        "--budget", action="append", type=checked(parse), metavar="METRIC=LIMIT", help=summary
    )


def add_run_options(parser: argparse.ArgumentParser, exports: bool = True) -> None:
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
        "--method",
        action="append",
        type=named,
        metavar="M",
        help="a method or a pattern; repeatable (default: forward)",
    )

    add_settings(group, "measuring")
    add_settings(parser.add_argument_group("language models"), "language models")
    if exports:
        _add_export_options(parser.add_argument_group("exporting hf:NAME or file.py:function"))
    add_settings(parser.add_argument_group("the runner"), "the runner")
    add_settings(parser.add_argument_group("inputs and outputs"), "inputs and outputs")

    results = parser.add_argument_group("results")
    results.add_argument("--out", type=path, metavar="DIR", help="the run folder (default: runs/RUN_ID)")
    results.add_argument("--resume", type=path, metavar="DIR", help="finish an interrupted run")
    add_delivery_options(results)


def _add_export_options(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add(
        "--backend",
        type=axis_parser("backends"),
        metavar="NAME,...",
        help=f"of {', '.join(BACKENDS)} (default: xnnpack)",
    )
    summary = f"of {', '.join(PRECISIONS)} (default: fp32, and fp16 for qnn)"
    add("--precision", type=axis_parser("precisions"), metavar="NAME,...", help=summary)
    for flag, names in (("--dtype", DTYPES), ("--quantize", QUANTIZATIONS)):
        add(flag, type=_choices(names), metavar="NAME,...", help=f"as `export` takes it: {', '.join(names)}")
    add_settings(parser, "exporting")
    add("--force", action="store_true", default=None, help="export again, even if the cache holds the result")


def axis_parser(axis: str) -> Callable[[str], Any]:
    return _choices(BACKENDS if axis == "backends" else PRECISIONS)


def _choices(names: Sequence[str]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        from orchestrator.config.setting_values import parse_choices

        return parse_choices(names, text)

    return checked(parse)


def _precisions(args: argparse.Namespace) -> tuple[str, ...] | None:
    precisions, dtypes, quantizations = (
        getattr(args, name, None) for name in ("precision", "dtype", "quantize")
    )
    if not (dtypes or quantizations):
        return precisions
    pairs = [(dtype, one) for dtype in dtypes or ("fp32",) for one in quantizations or ("none",)]
    if precisions or any(dtype != "fp32" and one != "none" for dtype, one in pairs):
        raise UsageError(
            "These precisions cannot be combined", "List them in one flag: --precision fp16,int8."
        )
    return tuple(dtype if one == "none" else one for dtype, one in pairs)


def add_settings(parser: argparse._ActionsContainer, group: Group) -> None:
    for name, setting in SETTINGS.items():
        if setting.group == group:
            add_setting(parser, name)


def add_setting(parser: argparse._ActionsContainer, name: str) -> None:
    setting, flag = SETTINGS[name], flag_of(name)
    summary = setting.help.replace("%", "%%")
    if setting.metavar is None:
        parser.add_argument(flag, action="store_true", default=None, help=summary)
    elif setting.repeats:
        parser.add_argument(flag, action="append", metavar=setting.metavar, help=f"{summary}; repeatable")
    else:
        metavar = setting.metavar + ",..." * (setting.sweeps and setting.one_value is setting.schema)
        parser.add_argument(flag, type=setting_parser(name), metavar=metavar, help=summary)


def settings(args: argparse.Namespace) -> dict[str, Any]:
    """Those that the user gave."""
    given = {name: value for name in SETTINGS if (value := getattr(args, name, None)) is not None}
    for name in given:
        if SETTINGS[name].repeats:
            try:
                texts = ",".join(given[name]) if SETTINGS[name].sweeps else given[name]
                given[name] = setting_parser(name)(texts)
            except argparse.ArgumentTypeError as error:
                raise UsageError(f"argument {flag_of(name)}: {error}") from error
    return given


def overrides(args: argparse.Namespace) -> dict[str, Any]:
    """The settings that the user gave, plus a suite's axes and budgets."""
    given = settings(args)
    given["devices"] = args.device_names and tuple(args.device_names)
    given["backends"], given["precisions"] = getattr(args, "backend", None), _precisions(args)
    given["force"] = getattr(args, "force", None)
    if methods := getattr(args, "method", None):
        given["methods"] = tuple(name for names in methods for name in names.split(","))
    if budgets := getattr(args, "budget", None):
        if args.resume:
            raise UsageError(
                "--resume checks only the budgets that the run began with", "Leave out --budget."
            )
        given["budgets"] = tuple(budgets)
    return {key: value for key, value in given.items() if value is not None}


def for_pairs(given: dict[str, Any]) -> dict[str, Any]:
    """A comparison needs a pass in which the sides take turns."""
    if "passes" in given and not any(PASSES_BY_NAME[name].paired for name in given["passes"]):
        return {**given, "passes": ("timing", *given["passes"])}
    return given


def delivery(args: argparse.Namespace) -> "Delivery":
    from orchestrator.plan.model import Delivery

    return Delivery(args.upload, args.trace_url, args.export_perfetto)


def named(text: str) -> str:
    if not text.strip():  # an unset shell variable, which would otherwise mean the default
        raise argparse.ArgumentTypeError("the value is empty; is a variable unset?")
    return text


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
