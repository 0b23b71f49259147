"""The app's sources and its build, as far as a host without Xcode can check them."""

import json
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from device_agents.build import ios
from device_agents.build.sdk import fetch_sdk
from device_agents.build.sources import RUNNER_SOURCES, platform_shell
from device_agents.build.tools import host_arch
from device_agents.bundle import RunnerBundle
from device_agents.contract import Monitor
from device_agents.ownership.cache import claim
from tests.support.apple.phone import PHONE_UDID
from tests.support.ios_fixtures import STAND_INS
from tests.support.needs import unavailable

SOURCES = platform_shell("ios") / "Sources"
TEAM = ("--target", "ios", "--team-id", "ABCDE12345")
BRIEF = ("--launches", "2", "--iterations", "3", "--warmup", "1", "--json")
on_a_mac = pytest.mark.parametrize("ios_tool", ["devicectl"])


@pytest.fixture
def own_cache(stand_in_app, tmp_path, monkeypatch):
    """Stand-in apps must stay out of the real cache. The headers are the same in every wheel."""
    headers = fetch_sdk("1.6.0", "linux", host_arch(), Monitor())
    monkeypatch.setenv("ORCHESTRATE_CACHE", str(tmp_path / "cache"))
    (claim("sdk") / "1.6.0-macos-aarch64").symlink_to(headers)


def compiles(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_objective_c_is_well_formed():
    if not shutil.which("clang") or not shutil.which("gnustep-config"):
        unavailable("clang and GNUstep's Foundation are needed")
    flags = subprocess.check_output(["gnustep-config", "--objc-flags"], text=True).split()
    system = [f"-isystem{flag[2:]}" for flag in flags if flag.startswith("-I/")]
    objc_headers = subprocess.check_output(["gcc", "-print-file-name=include"], text=True).strip()
    strict = ["-fsyntax-only", "-std=c++17", "-Wall", "-Werror", "-fobjc-runtime=gnustep-1.9"]
    compiles(
        "clang",
        *strict,
        *system,
        f"-idirafter{objc_headers}",
        f"-I{STAND_INS / 'include'}",
        SOURCES / "main.mm",
    )


def test_the_darwin_files_compile_against_apples_headers(tmp_path):
    if not find_spec("ziglang"):
        unavailable("ziglang, whose clang comes with the headers of macOS, is needed")
    darwin = sorted(RUNNER_SOURCES.rglob("*_darwin.cpp"))
    assert {path.name for path in darwin} >= {"clock_darwin.cpp", "counters_darwin.cpp", "os_darwin.cpp"}
    together = tmp_path / "darwin.cpp"
    together.write_text("".join(f'#include "{path}"\n' for path in [*darwin, *SOURCES.glob("*.cpp")]))
    zig = [sys.executable, "-m", "ziglang", "c++", "-target", "aarch64-macos", "-std=c++17"]
    own = [f"-iquote{RUNNER_SOURCES / name}" for name in ("src", "include")]
    compiles(
        *zig,
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Wno-nullability-completeness",
        *own,
        "-c",
        together,
        "-o",
        tmp_path / "o",
    )


@on_a_mac
def test_an_iphone_gives_the_same_run_folder_as_any_device(
    orchestrate, iphone, own_cache, demo_model, tmp_path
):
    unsigned = orchestrate(demo_model, "--device", "iphone15", *BRIEF, status=1)
    assert "--team-id" in json.loads(unsigned.stdout)["results"][0]["error"]

    built = orchestrate("runner", "build", *TEAM)
    assert "no event tracer" in built.stderr
    [call] = iphone.calls("xcodebuild")
    assert {"DEVELOPMENT_TEAM=ABCDE12345", "-allowProvisioningUpdates"} <= set(call)
    project = json.loads((iphone.folder / "built.json").read_text())
    assert project["packages"]["executorch"]["branch"] == "swiftpm-1.6.0"
    assert project["target"]["entitlements"]["properties"][
        "com.apple.developer.kernel.increased-memory-limit"
    ]
    forced = " ".join(project["target"]["settings"]["PTEBENCH_LIBRARIES"])
    products = {used["product"] for used in project["target"]["dependencies"]}
    assert products >= {"kernels_llm", "kernels_torchao"}
    assert all(f"/lib{product}_" in forced for product in products)

    ran = orchestrate(demo_model, "--device", "iphone15", "--out", "run", *BRIEF)
    [result] = json.loads(ran.stdout)["results"]
    assert result["status"] == "ok" and result["latency_ms"]["median"] > 0
    assert result["memory"]["peak_rss_bytes"] > 0 and result["memory"]["planned_bytes"] > 0
    assert result["trace_overhead"] is None and "tracer" in json.dumps(result)
    assert "Apple A16" in ran.stdout and (tmp_path / "run/result.json").exists()
    assert len(iphone.calls("xcodebuild")) == 1


@pytest.mark.parametrize("ios_tool", ["simctl"])
def test_a_simulator_needs_no_team_and_is_marked(orchestrate, iphone, own_cache, demo_model, tmp_path):
    iphone.set("booted")
    once = ("--passes", "timing", "--launches", "1", "--iterations", "2", "--out", "run")
    ran = orchestrate(demo_model, "--device", "iphone15simulator", *once)
    assert "CODE_SIGNING_ALLOWED=NO" in iphone.calls("xcodebuild")[0]
    assert "is simulated" in ran.stdout
    assert json.loads((tmp_path / "run/result.json").read_text())["results"][0]["device_info"]["simulated"]


@on_a_mac
def test_a_tracer_build_of_the_users_own(orchestrate, iphone, own_cache, tmp_path):
    prefix = tmp_path / "my executorch"
    (prefix / "lib/cmake/ExecuTorch").mkdir(parents=True)
    (prefix / "lib/cmake/ExecuTorch/ExecuTorchTargets.cmake").write_text(
        "# synthetic: ET_EVENT_TRACER_ENABLED"
    )
    for name in ("flat_tensor", "memory_allocator", "named_data_map"):
        (prefix / "include/executorch/extension" / name).mkdir(parents=True)
    for name in (
        "XNNPACK",
        "xnnpack_backend",
        "coremldelegate",
        "optimized_native_cpu_ops_lib",
        "portable_ops_lib",
        "custom_ops",
        "torchao_ops_executorch",
    ):
        (prefix / f"lib/lib{name}.a").touch()

    orchestrate("runner", "build", *TEAM, "--executorch-prefix", prefix, "-o", "traced")
    assert RunnerBundle.load(tmp_path / "traced").tracer
    project = json.loads((iphone.folder / "built.json").read_text())
    flags = shlex.split(project["target"]["settings"]["PTEBENCH_LIBRARIES"])
    forced = {
        flags[index + 1].rpartition("/lib")[2] for index, flag in enumerate(flags) if flag == "-force_load"
    }
    assert forced == {
        "xnnpack_backend.a",
        "coremldelegate.a",
        "optimized_native_cpu_ops_lib.a",
        "custom_ops.a",
        "torchao_ops_executorch.a",
    }
    assert f"{prefix}/lib/libXNNPACK.a" in flags and "portable_ops_lib" not in " ".join(flags)
    assert "packages" not in project


@on_a_mac
def test_a_phone_that_the_last_app_does_not_admit_is_registered(iphone, own_cache):
    iphone.set("old-team")
    iphone.set("unplugged")
    ios.prebuilt_app("1.6.0", False, ios.Signing.of("ABCDE12345", None, False), Monitor())
    assert not iphone.has("registered")
    for _ in range(2):
        ios.default_app("1.6.0", False, None, None, Monitor(), PHONE_UDID)
    assert iphone.has("registered")
    _, again = iphone.calls("xcodebuild")
    assert "DEVELOPMENT_TEAM=ABCDE12345" in again


@on_a_mac
def test_xcode_15_is_named_as_too_old(orchestrate, iphone, ios_bundle, demo_model):
    iphone.set("xcode-15")
    ran = orchestrate(demo_model, "--device", "iphone15", "--runner", ios_bundle().root, *BRIEF, status=1)
    assert "Xcode 16 or later" in json.loads(ran.stdout)["results"][0]["error"]


@on_a_mac
def test_a_signing_failure_is_quoted_with_the_remedy(orchestrate, iphone, own_cache):
    iphone.set("without-account")
    refused = orchestrate("runner", "build", *TEAM, status=1).stderr
    assert "No Account for Team" in refused and "Settings > Accounts" in refused


@pytest.mark.parametrize("ios_tool", ["pymobiledevice3"])
def test_a_host_without_xcode_uses_a_bundle(orchestrate, iphone, ios_bundle, own_cache, demo_model):
    assert "on a Mac" in orchestrate("runner", "build", *TEAM, status=1).stderr
    ran = orchestrate(
        demo_model, "--device", "Ann's phone", "--runner", ios_bundle().root, "--passes", "timing", *BRIEF
    )
    assert json.loads(ran.stdout)["results"][0]["status"] == "ok"
