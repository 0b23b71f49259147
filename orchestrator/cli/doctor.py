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
from device_agents.host.files import cache_dir
from device_agents.host.installation import install_command
from device_agents.ownership.cache import claim
from orchestrator import backends
from orchestrator.catalogue import exit_status
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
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
    parser.add_argument(
        "--executorch-prefix",
        type=Path,
        metavar="DIR",
        help="check what an Android runner needs of this install, the SDK and the --device's chip",
    )


def run(args: argparse.Namespace) -> int:
    if args.executorch_prefix:
        return _check_android_build(args)
    if args.device_names:
        from orchestrator.pipeline.self_test import self_test

        report, status = self_test(options.overrides(args), args.devices, args.command_line)
        print(report)
        return status
    print(f"ptebench {VERSION}, Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    essential = [_cache(), _inventory(args.devices)]
    _show([*essential, *build.diagnose(), *discovery.diagnose(), *_optional()])
    print("\nOnly what you use has to be there. `orchestrate doctor --device NAME` tests a device.")
    return exit_status.DONE if all(present for _, present, _ in essential) else exit_status.FAILED


def _check_android_build(args: argparse.Namespace) -> int:
    from device_agents.build import android
    from device_agents.build.install import Install
    from orchestrator.plan.probing import soc_of

    install = Install.find(args.executorch_prefix, args.executorch or DEFAULT_EXECUTORCH)
    inventory, arch = load_inventory(args.devices), install.other_arch("aarch64") or "aarch64"
    socs = [soc_of(name, inventory) for name in options.overrides(args).get("devices", ())] or [None]
    needed = list(
        dict.fromkeys(one for soc in socs for one in android.findings(arch, install, None, (), soc))
    )
    tracer = "installed" if install.has_tracer else "build with -DEXECUTORCH_ENABLE_EVENT_TRACER=ON"
    optional = [
        ("the event tracer, for figures by operator", install.has_tracer, tracer),
        ("a backend for a GPU or an NPU", bool(install.backends), ", ".join(install.backends) or "none"),
    ]
    _show([*needed, *optional])
    return exit_status.DONE if all(present for _, present, _ in needed) else exit_status.FAILED


def _show(findings: list[Finding]) -> None:
    for what, present, detail in findings:
        text, *commands = detail.split("\n")  # a command stays whole, so that it can be copied
        lines = wrap(f"{what}: {text}", "ok       " if present else "missing  ")
        print("\n".join([*lines, *(f"         {printable(command)}" for command in commands)]))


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
    for backend in backends.BY_NAME.values():
        yield from backend.diagnose()
    # Only looks: asking boto3 could wait on an instance's metadata service.
    sources = [name for name in _AWS_VARIABLES if os.environ.get(name)]
    sources += [name for name in ("~/.aws/credentials", "~/.aws/config") if Path(name).expanduser().exists()]
    how = "run `aws configure` or set AWS_PROFILE, unless this host has an instance role"
    yield "AWS configuration, for S3 and Device Farm", bool(sources), f"from {sources[0]}" if sources else how
