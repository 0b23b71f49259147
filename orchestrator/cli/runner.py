"""`orchestrate runner build`: writes a bundle for `--runner`."""

import argparse
import sys
import tempfile
from pathlib import Path

from device_agents.build import android, check_request, ios
from device_agents.build.export import check_destination, export_bundle
from device_agents.build.install import Install
from device_agents.build.installed_runner import installed_runner
from device_agents.build.resolve import PORTABLE_ARCHS
from device_agents.build.tools import host_arch, normal_arch
from device_agents.build.wheel_runner import host_runner, portable_runner
from device_agents.bundle import RunnerBundle
from device_agents.contract import Monitor
from device_agents.errors import UsageError
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from orchestrator.catalogue.text import printable
from orchestrator.config.inventory import load_inventory
from orchestrator.plan.probing import soc_of

TARGETS_OF_FLAG = {
    "arch": ("portable", "android"),
    "library": ("portable", "host", "android"),
    "ndk": ("android",),
    "device": ("android",),
    "soc": ("android",),
    "team_id": ("ios",),
    "bundle_id": ("ios",),
    "udid": ("ios",),
    "simulator": ("ios",),
}


class _Progress(Monitor):
    def phase(self, text: str) -> None:
        print(printable(text), file=sys.stderr)

    def transfer(self, done_bytes: int, total_bytes: int) -> None:
        if sys.stderr.isatty():
            share = f"{done_bytes / total_bytes:.0%}" if done_bytes < total_bytes else ""
            print(f"{share:4}", end="\r", file=sys.stderr, flush=True)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["build"])
    parser.add_argument(
        "--target",
        choices=["portable", "host", "android", "ios"],
        default="portable",
        help="portable (the default) runs on Android and Linux with no NDK; android is the NDK build",
    )
    parser.add_argument("--arch", type=normal_arch, choices=PORTABLE_ARCHS, help="default: aarch64")
    parser.add_argument("-o", "--out", type=Path, metavar="DIR", help="default: runner-FLAVOUR-ARCH")
    parser.add_argument("--executorch", metavar="VERSION", help=f"default: {DEFAULT_EXECUTORCH}")
    parser.add_argument(
        "--executorch-prefix", type=Path, metavar="DIR", help="your own ExecuTorch install, with its backends"
    )
    parser.add_argument(
        "--library", type=Path, action="append", metavar="FILE", help="with DIR: also carry this; repeatable"
    )
    parser.add_argument("--ndk", type=Path, metavar="DIR", help="android: default $ANDROID_NDK_HOME")
    phone = parser.add_mutually_exclusive_group()
    phone.add_argument("--device", metavar="NAME", help="android: check this phone's chip, and build for it")
    phone.add_argument("--soc", metavar="CHIP", help="android: the same for a chip, such as SM8650")
    parser.add_argument(
        "--team-id", metavar="ID", help=f"ios: the signing team; default ${ios.TEAM_VARIABLE}"
    )
    parser.add_argument("--bundle-id", metavar="ID", help="ios: default org.ptebench.runner.TEAM")
    parser.add_argument("--udid", help="ios: the phone to register with the team; default the connected one")
    parser.add_argument("--simulator", action="store_true", help="ios: build for the simulator, unsigned")


def run(args: argparse.Namespace) -> int:
    _check_flags(args)
    version = args.executorch or DEFAULT_EXECUTORCH
    check_request(version, None)
    arch = host_arch() if args.target == "host" else args.arch or "aarch64"
    flavour = "ios-simulator" if args.simulator else args.target
    folder: Path = (args.out or Path(f"runner-{flavour}-{arch}")).expanduser()
    check_destination(folder)

    with tempfile.TemporaryDirectory(prefix="ptebench-build-") as scratch:
        bundle = _build(args, version, arch, Path(scratch))
        export_bundle(bundle, folder)
        print(printable("\n".join(_summary(bundle, folder)), lines=True), file=sys.stderr)
    print(folder)
    return 0


def _check_flags(args: argparse.Namespace) -> None:
    for name, targets in TARGETS_OF_FLAG.items():
        if getattr(args, name) and args.target not in targets:
            flag = f"--{name.replace('_', '-')}"
            raise UsageError(
                f"{flag} does not apply to --target {args.target}", f"It is for {', '.join(targets)}."
            )
    if args.executorch_prefix is None and args.target == "android":
        raise UsageError(
            "--target android needs --executorch-prefix: ExecuTorch publishes no C++ SDK for Android",
            "Build one with the NDK, as docs/runner.md says. CPU models need only --target portable.",
        )
    if args.executorch_prefix is None and args.library:
        raise UsageError("--library needs --executorch-prefix", "The published SDK opens no other libraries.")
    for library in args.library or ():
        if not library.is_file():
            raise UsageError(f"--library {library} is not a file", "Check the path.")


def _build(args: argparse.Namespace, version: str, arch: str, scratch: Path) -> RunnerBundle:
    monitor = _Progress()
    install = Install.find(args.executorch_prefix, version) if args.executorch_prefix else None
    if args.target == "ios":
        signing = ios.Signing.of(args.team_id, args.bundle_id, args.simulator, args.udid)
        if install:
            return ios.installed_app(install, args.simulator, signing, scratch, monitor)
        return ios.prebuilt_app(version, args.simulator, signing, monitor)
    if install is None:
        return (
            host_runner(version, monitor)
            if args.target == "host"
            else portable_runner(arch, version, monitor)
        )
    libraries = args.library or []
    if args.target == "android":
        soc = soc_of(args.device, load_inventory(None)) if args.device else args.soc
        return android.android_runner(arch, install, args.ndk, libraries, soc, scratch, monitor)
    return installed_runner(args.target, arch, install, libraries, scratch, monitor)


def _summary(bundle: RunnerBundle, folder: Path) -> list[str]:
    megabytes = sum(file.size for file in bundle.files.values()) / 1e6
    lines = [
        f"Wrote the {bundle.flavour} {bundle.arch} runner for ExecuTorch {bundle.executorch} "
        f"({megabytes:.0f} MB). Use it with --runner {folder}"
    ]
    if not bundle.tracer:
        lines.append("Its ExecuTorch has no event tracer, so it gives no figures by operator.")
    if bundle.backends and not bundle.parts:
        lines.append(f"For a GPU or an NPU, it has {' and '.join(bundle.backends)}.")
    lines += [f"warning: {part.problem}. {part.remedy}" for part in bundle.parts if part.problem]
    if bundle.flavour == "android-ndk" and (names := android.underaligned_files(bundle)):
        lines.append(f"warning: phones with 16 KB pages cannot load {', '.join(names)}, and will be refused.")
    return lines
