"""`orchestrate doctor [--device NAME]`"""

import argparse
import importlib.util
import os
import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path

from device_agents import build, discovery
from device_agents.errors import UsageError
from device_agents.files import cache_dir
from device_agents.installation import install_command
from device_agents.ownership.cache import claim
from orchestrator.catalogue import exit_status
from orchestrator.catalogue.text import printable
from orchestrator.cli import options
from orchestrator.config.inventory import load_inventory
from orchestrator.report.layout import wrap
from orchestrator.version import VERSION

# What is checked, whether it is there, and either a detail or how to get it.
Finding = tuple[str, bool, str]
_AWS_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_CONFIG_FILE",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_device_options(parser, "run every pass on this device, and print a report for a bug")
    parser.add_argument(
        "--runner", type=options.setting_parser("runner"), metavar="PATH", help="the bundle to test"
    )
    parser.add_argument(
        "--executorch",
        type=options.setting_parser("executorch"),
        metavar="VERSION",
        help="the runtime to test",
    )


def run(args: argparse.Namespace) -> int:
    if args.device_names:
        from orchestrator.pipeline.self_test import self_test

        report, status = self_test(options.overrides(args), args.devices, args.command_line)
        print(report)
        return status
    print(f"ptebench {VERSION}, Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    essential = [_cache(), _inventory(args.devices)]
    for what, present, detail in (*essential, *build.diagnose(), *discovery.diagnose(), *_optional()):
        text, *commands = detail.split("\n")  # a command stays whole, so that it can be copied
        lines = wrap(f"{what}: {text}", "ok       " if present else "missing  ")
        print("\n".join([*lines, *(f"         {printable(command)}" for command in commands)]))
    print("\nOnly what you use has to be there. `orchestrate doctor --device NAME` tests a device.")
    return exit_status.DONE if all(present for _, present, _ in essential) else exit_status.FAILED


def _cache() -> Finding:
    try:
        tempfile.TemporaryFile(dir=claim("runners")).close()
    except UsageError as error:
        return "cache", False, str(error)
    except OSError as error:
        return "cache", False, f"{error}. Set ORCHESTRATE_CACHE to a folder that you can write to."
    return "cache", True, str(cache_dir())


def _inventory(path: Path | None) -> Finding:
    try:
        count = len(load_inventory(path))
    except UsageError as error:
        return "inventory", False, str(error)
    return "inventory", True, f"{count} device{'s' * (count != 1)}" if count else "none, and none is needed"


def _optional() -> Iterator[Finding]:
    exports = all(importlib.util.find_spec(name) for name in ("torch", "executorch"))
    how = f"run\n{install_command('export')}"
    yield "torch and executorch, for `export`", exports, "installed" if exports else how
    # Only looks: asking boto3 could wait on an instance's metadata service.
    sources = [name for name in _AWS_VARIABLES if os.environ.get(name)]
    sources += [name for name in ("~/.aws/credentials", "~/.aws/config") if Path(name).expanduser().exists()]
    how = "run `aws configure` or set AWS_PROFILE, unless this host has an instance role"
    yield "AWS configuration, for S3 and Device Farm", bool(sources), f"from {sources[0]}" if sources else how
