"""Building, caching, writing and checking bundles."""

import json
import shutil
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from device_agents.build import check_request, diagnose, resolve_runner
from device_agents.build.cache import cached_folder
from device_agents.build.elf import read_elf
from device_agents.build.fit import check_fit
from device_agents.build.sdk import HEADER, WHEEL_PLATFORMS, fetch_sdk
from device_agents.build.tools import host_arch
from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo, Monitor
from device_agents.errors import BuildError, UsageError

PHONE = DeviceInfo("android", "aarch64", "a phone", "adb", page_size=16384)
BRIEF = ("--passes", "timing", "--launches", "1", "--iterations", "2", "--warmup", "0", "--json")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def copied(host_bundle, tmp_path):
    return shutil.copytree(host_bundle.root, tmp_path / "copied")


def test_the_phone_bundle_needs_nothing_from_the_phone():
    bundle = resolve_runner(PHONE, "1.6.0", None, Monitor()).for_job({"operators": ["llama::"]})
    elves = [read_elf(file.path) for name, file in bundle.files.items() if not name.endswith(".json")]
    assert bundle.flavour == "portable" and {elf.arch for elf in elves} == {"aarch64"}
    assert {f"lib/{name}" for elf in elves for name in elf.needed} <= bundle.files.keys()
    assert bundle.alignment >= 16384 and bundle.command("/d")[0] == "/d/lib/ld-linux-aarch64.so.1"


def test_a_written_bundle_runs_on_a_host_without_a_compiler(orchestrate, demo_model, tmp_path):
    built = orchestrate("runner", "build", "--arch", host_arch(), "-o", "it's here")
    folder = tmp_path / built.stdout.strip()
    notice = (folder / "licenses/NOTICE.txt").read_text()
    assert "lib/libc.so.6: The GNU C Library" in notice and "whoever built" not in notice
    assert "Meta Platforms" in (folder / "licenses/executorch.txt").read_text()

    (folder / "notes.txt").write_text("mine")
    orchestrate("runner", "build", "--arch", host_arch(), "-o", folder)
    assert (folder / "notes.txt").exists()

    for path in [*folder.glob("bin/*"), *folder.glob("lib/*")]:
        path.chmod(0o644)  # as after a trip through a zip file
    bare = {"CXX": "/no/compiler", "ORCHESTRATE_CACHE": str(tmp_path / "cache")}
    ran = orchestrate(demo_model, "--runner", folder, *BRIEF, env=bare)
    assert json.loads(ran.stdout)["results"][0]["status"] == "ok" and '"portable"' in ran.stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-o", "."], "is not a runner bundle"),
        (["--executorch", "1.4.1"], "publishes no C++ SDK"),
        (["--executorch", "../1.6.0"], "is not an ExecuTorch version"),
        (["--target", "android"], "needs --executorch-prefix"),
        (["--executorch-prefix", "."], "holds no ExecuTorch install"),
        (["--team-id", "ABCDE12345"], "does not apply to --target portable"),
        (["--target", "ios"], "needs a team"),
        (["--target", "ios", "--team-id", "x; y"], "is not an Apple team id"),
    ],
)
def test_bad_requests_build_nothing(orchestrate, tmp_path, words, cause):
    (tmp_path / "mine").touch()
    assert cause in orchestrate("runner", "build", *words, status=2).stderr
    assert not list(tmp_path.glob("runner-*"))


def test_a_changed_or_incomplete_bundle_is_refused(copied):
    check_request("1.6.0", str(copied))
    library = copied / "lib/libexecutorch.so"
    library.write_bytes(library.read_bytes()[::-1])
    with pytest.raises(UsageError, match=r"libexecutorch\.so has changed"):
        check_request("1.6.0", str(copied))
    library.unlink()
    with pytest.raises(UsageError, match="Cannot read"):
        check_request("1.6.0", str(copied))


@pytest.mark.parametrize(
    "damage",
    [
        {"programs": {"default": "/bin/sh"}},
        {"programs": {}},
        {"files": []},
        {"alignment": "big"},
    ],
)
def test_a_damaged_manifest_is_refused(copied, damage):
    manifest = copied / "bundle.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), **damage}))
    with pytest.raises(UsageError, match="runner build"):
        RunnerBundle.load(copied)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"alignment": 4096}, "aligned to 4 KB, and cannot load on this device's 16 KB pages"),
        ({"arch": "x86_64"}, "is for x86_64, and the device is aarch64"),
        ({"flavour": "host"}, "is for Linux, not Android"),
        ({"flavour": "ios"}, "is for iOS, not Android"),
    ],
)
def test_a_bundle_that_cannot_start_is_refused(host_bundle, changes, cause):
    fitting = replace(host_bundle, flavour="android-ndk", arch="aarch64", alignment=16384)
    check_fit(fitting, PHONE)
    with pytest.raises(BuildError, match=cause):
        check_fit(replace(fitting, **changes), PHONE)


def test_a_4_kb_bundle_never_reaches_a_16_kb_phone(copied):
    manifest = copied / "bundle.json"
    described = {"flavour": "android-ndk", "arch": "aarch64", "alignment": 4096}
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), **described}))
    assert resolve_runner(replace(PHONE, page_size=4096), "1.6.0", str(copied), Monitor()).root == copied
    with pytest.raises(BuildError, match="max-page-size=16384"):
        resolve_runner(PHONE, "1.6.0", str(copied), Monitor())


def test_a_32_bit_device_is_refused():
    with pytest.raises(BuildError, match="64-bit"):
        resolve_runner(replace(PHONE, arch="armeabi-v7a"), "1.6.0", None, Monitor())


def test_a_compiler_is_missing_only_where_none_can_be_fetched(empty_cache, monkeypatch):
    monkeypatch.setenv("PATH", str(empty_cache))
    monkeypatch.delenv("CXX", raising=False)
    assert all(present for _, present, _ in diagnose())
    monkeypatch.setattr(sys, "platform", "darwin")
    [(name, remedy)] = [(name, detail) for name, present, detail in diagnose() if not present]
    assert name == "C++ compiler" and "xcode-select" in remedy


def test_runs_that_share_a_cache_make_a_folder_once_and_whole(empty_cache):
    made, together = [], threading.Barrier(4)

    def make(folder, scratch):
        made.append(folder)
        (folder / "marker").touch()
        if len(made) == 1:
            raise BuildError("the first attempt dies half way")
        (folder / "rest").touch()

    def want(_):
        together.wait()
        try:
            return (cached_folder("kind", "name", "marker", make) / "rest").exists()
        except BuildError:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(want, range(4)), key=bool) == [None, True, True, True]
    assert len(made) == 2


def test_the_sdk_comes_through_pips_own_configuration(empty_cache, tmp_path, monkeypatch):
    name = f"executorch-9.9.9-cp312-cp312-{WHEEL_PLATFORMS['linux', 'aarch64']}.whl"
    with zipfile.ZipFile(tmp_path / name, "w") as wheel:
        for member in (HEADER, "lib/libexecutorch.so", "exir/large.py"):
            wheel.writestr(f"executorch/{member}", "synthetic")
        wheel.writestr(
            "executorch-9.9.9.dist-info/METADATA", "Metadata-Version: 2.1\nName: executorch\nVersion: 9.9.9\n"
        )
        wheel.writestr("executorch-9.9.9.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))

    sdk = fetch_sdk("9.9.9", "linux", "aarch64", Monitor())
    assert sorted(path.name for path in sdk.glob("*/")) == ["include", "lib"]
    with pytest.raises(BuildError, match=r"(?s)could not fetch executorch 9\.9\.8.*pip config"):
        fetch_sdk("9.9.8", "linux", "aarch64", Monitor())
