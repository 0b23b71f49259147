"""What the host's environment, and a Mac's stubs, do to a build."""

import shutil
import sys

import pytest

from device_agents.build import diagnose, ios
from device_agents.build.cmake import compile_runner, compiler_options
from device_agents.build.tools import find_compiler, host_arch, host_system
from device_agents.build.wheel_runner import portable_runner
from device_agents.contract import Monitor
from device_agents.errors import BuildError
from device_agents.host import developer_tools
from device_agents.ios import discovery


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Returns why a build ends. With no ExecuTorch to build against, it ends once the compiler is checked."""
    monkeypatch.setenv("CXXFLAGS", "-march=no-such-cpu")
    monkeypatch.setenv("LDFLAGS", "-lno-such-library")
    options = compiler_options(host_system(), host_arch(), find_compiler(host_system(), host_arch()))

    def run(for_host):
        with pytest.raises(BuildError) as failure:
            compile_runner(options, tmp_path / "out", tmp_path, "", Monitor(), for_host=for_host)
        return failure.value.message

    return run


def test_the_hosts_flags_reach_its_own_build_whose_excerpt_has_the_compilers_error(configure):
    assert any("error:" in line and "no-such-cpu" in line for line in configure(for_host=True).splitlines())


def test_the_hosts_flags_reach_no_other_build(configure, tmp_path):
    assert "no-such" not in configure(for_host=False)
    assert "no-such" not in (tmp_path / "build/CMakeCache.txt").read_text()


def test_a_phones_runner_is_the_same_under_condas_flags(monkeypatch):
    plain = portable_runner("aarch64", "1.6.0", Monitor())
    monkeypatch.setenv("CXXFLAGS", "-march=nocona")
    assert portable_runner("aarch64", "1.6.0", Monitor()).root == plain.root


@pytest.fixture
def bare_mac(tmp_path, monkeypatch):
    """Synthetic stubs, which note that they ran, and fail."""
    for name in ("c++", "g++", "clang++", "xcrun", "xcodebuild", "xcode-select"):
        (tmp_path / name).write_text('#!/bin/sh\n: >"$0.ran"\nexit 1\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(developer_tools, "_STUBS", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("chosen", ["", "clang++ -g"])
def test_a_macs_stubs_are_no_tools_and_open_no_dialog(bare_mac, monkeypatch, chosen):
    monkeypatch.setenv("CXX", chosen)
    [(name, remedy)] = [(name, detail) for name, present, detail in diagnose() if not present]
    assert name == "C++ compiler" and "xcode-select --install" in remedy
    assert discovery.diagnose()[0][:2] == ("iOS tools", False)
    with pytest.raises(BuildError, match="with Xcode"):
        ios.prebuilt_app("1.6.0", True, None, Monitor())
    assert [path.name for path in bare_mac.glob("*.ran")] == ["xcode-select.ran"]


def test_a_macs_compiler_must_run(bare_mac):
    (bare_mac / "xcode-select").write_text("#!/bin/sh\n")
    with pytest.raises(BuildError, match="licence"):
        find_compiler("macos", host_arch())
    shutil.copy(bare_mac / "xcode-select", bare_mac / "clang++")
    assert find_compiler("macos", host_arch()) == [str(bare_mac / "clang++")]
