"""The probe's parser, on synthetic output and on recorded /proc/cpuinfo files."""

from collections import Counter

import pytest

from device_agents.contract import Cpu, DeviceSpec
from device_agents.errors import DeviceError
from device_agents.shell.probe import BOOT_ID, CPU, parse_probe

PHONE = DeviceSpec("phone", "adb://A1")


def probe(spec=PHONE, uname="Linux 6.1 aarch64", **sections):
    output = "".join(f"== {name}\n{text}\n" for name, text in {"uname": uname, **sections, "end": ""}.items())
    return parse_probe(output, spec, "adb")


def test_a_phone_with_two_kinds_of_core():
    probed = probe(
        page="16384",
        shared="/data/local/tmp",
        files=f"{BOOT_ID}:b\n/proc/meminfo:MemTotal:  8 kB\n"
        f"{CPU}/cpu1/cpu_capacity:1024\n{CPU}/cpu1/cpufreq/cpuinfo_max_freq:2900000",
        cpuinfo="processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd46\n"
        "processor\t: 1\nCPU implementer\t: 0x41\nCPU part\t: 0xfff",
        getprop="[ro.build.version.release]: [15]\n[ro.board.platform]: [zuma]\n[ro.soc.model]: []",
    )
    info = probed.info
    assert (info.platform, info.os, info.soc, info.page_size) == ("android", "Android 15", "zuma", 16384)
    assert info.cpus == (Cpu(0, "Cortex-A510"), Cpu(1, "0x41:0xfff", 2900000, 1024))
    assert (info.memory_bytes, info.available_memory_bytes, info.is_host) == (8192, None, False)
    assert probed.layout.root == "/data/local/tmp/ptebench-device"


def test_a_mac():
    sysctl = (
        "hw.nperflevels: 2\nhw.perflevel0.logicalcpu: 1\nhw.perflevel0.name: Performance\n"
        "hw.perflevel1.logicalcpu: 1\nhw.perflevel1.name: Efficiency\n"
        "machdep.cpu.brand_string: Apple M2\nkern.osproductversion: 15.1"
    )
    probed = probe(DeviceSpec("mini", "ssh://mini"), "Darwin 24.1.0 arm64", sysctl=sysctl, home="/Users/me")
    info = probed.info
    assert (info.platform, info.arch, info.soc, info.os) == ("macos", "aarch64", "Apple M2", "macOS 15.1")
    assert [cpu.core for cpu in info.cpus] == ["Efficiency", "Performance"]
    assert probed.layout.root == "/Users/me/.cache/ptebench-device"


def test_something_that_is_no_shell():
    with pytest.raises(DeviceError, match="POSIX shell"):
        parse_probe("This account is currently not available.\n", PHONE, "ssh")


@pytest.mark.parametrize(
    ("name", "cores"),
    [
        ("pixel-8", {"Cortex-A510": 4, "Cortex-A715": 4, "Cortex-X3": 1}),
        ("pixel-2-xl", {"Kryo 2xx Silver": 4, "Kryo 2xx Gold": 4}),
        ("raspberry-pi-5", {"Cortex-A76": 4}),
    ],
)
def test_recorded_processors(samples, name, cores):
    info = probe(cpuinfo=(samples / f"cpuinfo-{name}.txt").read_text()).info
    assert Counter(cpu.core for cpu in info.cpus) == cores
