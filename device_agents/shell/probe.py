"""Learns what a device is, with one command."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from device_agents.contract import Cpu, DeviceInfo, DeviceSpec, Platform
from device_agents.errors import DeviceError
from device_agents.options import option
from device_agents.ownership.cache import claim
from device_agents.shell.cores import core_name

FOLDER = "ptebench-device"
BOOT_ID = "/proc/sys/kernel/random/boot_id"
CPU = "/sys/devices/system/cpu"

PROBE_SCRIPT = f"""
echo '== uname'; uname -srm
echo '== page'; getconf PAGE_SIZE
echo '== home'; printf '%s\\n' "$HOME"
echo '== shared'; if [ -w /data/local/tmp ]; then echo /data/local/tmp; else echo /tmp; fi
echo '== files'
grep -sH . {BOOT_ID} /proc/sys/kernel/hostname /etc/os-release /proc/meminfo /sys/devices/soc0/machine \\
  /sys/class/dmi/id/product_name {CPU}/cpu[0-9]*/cpu_capacity {CPU}/cpu[0-9]*/cpufreq/cpuinfo_max_freq
echo '== cpuinfo'; grep -shE '^(processor|model name|CPU implementer|CPU part|Hardware|oom_kill )' \\
  /proc/cpuinfo /proc/vmstat
for name in model compatible; do
  if [ -r /proc/device-tree/$name ]; then echo "== $name"; cat /proc/device-tree/$name; echo; fi
done
if command -v getprop >/dev/null; then echo '== getprop'; getprop; fi
if [ ! -d /proc/self ]; then
  echo '== sysctl'; sysctl hw machdep.cpu.brand_string kern.osproductversion kern.bootsessionuuid
fi
echo '== end'
"""


@dataclass(frozen=True)
class Layout:
    root: str  # the product's own folder
    leases: str  # the same for every user, transport and workdir, so that all find each other


@dataclass(frozen=True)
class Probed:
    info: DeviceInfo
    layout: Layout
    oom_kills: int | None


def host_boot_id() -> str | None:
    try:
        return Path(BOOT_ID).read_text().strip()
    except OSError:
        return None


def parse_probe(output: str, spec: DeviceSpec, transport: str) -> Probed:
    parts = re.split(r"^== (\w+)\n", output, flags=re.MULTILINE)
    sections = {name: text.strip() for name, text in zip(parts[1::2], parts[2::2], strict=True)}
    uname = sections.get("uname", "").split()
    if "end" not in sections or len(uname) < 3:
        raise DeviceError(
            f"{spec.name} did not answer like a POSIX shell: {output[:200]!r}",
            "Check that `uname -srm` works there.",
        )
    facts = _Facts(sections)
    platform: Platform = "macos" if uname[0] == "Darwin" else "android" if facts.android_release else "linux"
    boot_id = facts.files.get(BOOT_ID) or facts.sysctl.get("kern.bootsessionuuid")
    hostname = facts.files.get("/proc/sys/kernel/hostname")
    # Not the machine id, which boards flashed from one image share, nor a serial, which only adb knows.
    unique = boot_id or facts.properties.get("ro.serialno") or spec.url
    given = option(spec, "identity")
    extra = {
        "kernel": uname[1],
        "hostname": hostname,
        "manufacturer": facts.properties.get("ro.product.manufacturer"),
        "android_sdk": _number(facts.properties.get("ro.build.version.sdk")),
        "abi": facts.properties.get("ro.product.cpu.abi"),
    }
    info = DeviceInfo(
        platform=platform,
        arch="aarch64" if uname[-1] == "arm64" else uname[-1],
        identity=given or hashlib.sha256(unique.encode()).hexdigest()[:16],
        transport=transport,
        model=facts.model(),
        soc=facts.soc(),
        os=facts.os() or " ".join(uname[:2]),
        cpus=facts.apple_cpus() if platform == "macos" else facts.linux_cpus(),
        memory_bytes=facts.memory("MemTotal") or _number(facts.sysctl.get("hw.memsize")),
        available_memory_bytes=facts.memory("MemAvailable"),
        page_size=_number(sections.get("page")),
        is_host=spec.scheme == "local" or (not given and boot_id is not None and boot_id == host_boot_id()),
        simulated=facts.is_emulator(),
        extra={key: value for key, value in extra.items() if value is not None},
    )
    oom_kills = _number(_first(r"^oom_kill (\d+)", sections.get("cpuinfo", "")))
    return Probed(info, _layout(spec, platform, sections), oom_kills)


def _layout(spec: DeviceSpec, platform: Platform, sections: dict[str, str]) -> Layout:
    home, shared = sections.get("home", "").rstrip("/"), sections.get("shared", "/tmp")
    workdir = option(spec, "workdir")
    if spec.scheme == "local":
        parent = Path(workdir).expanduser().absolute() if workdir else claim("local")
        leases = Path(os.environ.get("ORCHESTRATE_LEASES") or shared).absolute()
        leases.mkdir(parents=True, exist_ok=True)
        return Layout(str(parent / FOLDER), str(leases))
    has_home = platform != "android" and home.startswith("/")
    if workdir is None:
        workdir = f"{home}/.cache" if has_home else shared
    elif not workdir.startswith("/"):
        workdir = f"{home if has_home else shared}/{re.sub('^~(/|$)', '', workdir)}"
    return Layout(f"{workdir.rstrip('/')}/{FOLDER}", shared)


class _Facts:
    """The probe's sections, each in its own tool's format."""

    def __init__(self, sections: dict[str, str]) -> None:
        self._listing = sections.get("files", "")
        self._cpuinfo = sections.get("cpuinfo", "")
        self._board = sections.get("model", "").strip("\0")
        self._compatible = sections.get("compatible", "").strip("\0").split("\0")[-1]
        self.files = _pairs(r"^([^:\n]+):(.*)$", self._listing)
        self.properties = _pairs(r"^\[(.+?)\]: \[(.*)\]$", sections.get("getprop", ""))
        self.sysctl = _pairs(r"^([\w.]+): (.*)$", sections.get("sysctl", ""))
        self.android_release = self.properties.get("ro.build.version.release")

    def model(self) -> str | None:
        return (
            self.properties.get("ro.product.model")
            or self._board
            or self.files.get("/sys/class/dmi/id/product_name")
            or self.sysctl.get("hw.model")
        )

    def soc(self) -> str | None:
        if model := self.properties.get("ro.soc.model"):
            return f"{self.properties.get('ro.soc.manufacturer', '')} {model}".strip()
        return (
            self.properties.get("ro.board.platform")
            or self._compatible
            or self.files.get("/sys/devices/soc0/machine")
            or _first(r"^Hardware\s*: (.+)", self._cpuinfo)
            or _first(r"^model name\s*: (.+)", self._cpuinfo)
            or self.sysctl.get("machdep.cpu.brand_string")
        )

    def os(self) -> str | None:
        if self.android_release:
            return f"Android {self.android_release}"
        if version := self.sysctl.get("kern.osproductversion"):
            return f"macOS {version}"
        return _first(r'^/etc/os-release:PRETTY_NAME="?([^"\n]+)', self._listing)

    def is_emulator(self) -> bool:
        flags = (self.properties.get("ro.kernel.qemu"), self.properties.get("ro.boot.qemu"))
        return "1" in flags or self._board == "linux,dummy-virt"

    def memory(self, key: str) -> int | None:
        kib = _number(_first(rf"^/proc/meminfo:{key}:\s*(\d+)", self._listing))
        return None if kib is None else kib * 1024

    def linux_cpus(self) -> tuple[Cpu, ...]:
        parts = re.split(r"^processor\s*: (\d+)$", self._cpuinfo, flags=re.MULTILINE)
        cpus = []
        for index, text in zip(parts[1::2], parts[2::2], strict=True):
            fields = _pairs(r"^(.+?)\s*: (.*)$", text)
            core = core_name(fields.get("CPU implementer"), fields.get("CPU part")) or fields.get(
                "model name"
            )
            max_khz = _number(self.files.get(f"{CPU}/cpu{index}/cpufreq/cpuinfo_max_freq"))
            capacity = _number(self.files.get(f"{CPU}/cpu{index}/cpu_capacity"))
            cpus.append(Cpu(int(index), core, max_khz, capacity))
        return tuple(cpus)

    def apple_cpus(self) -> tuple[Cpu, ...]:
        """Level 0 is the fastest kind of core, and the slowest kind is numbered first."""
        names: list[str | None] = []
        for level in reversed(range(_number(self.sysctl.get("hw.nperflevels")) or 0)):
            count = _number(self.sysctl.get(f"hw.perflevel{level}.logicalcpu")) or 0
            names += [self.sysctl.get(f"hw.perflevel{level}.name")] * count
        names = names or [None] * (_number(self.sysctl.get("hw.ncpu")) or 0)
        return tuple(Cpu(index, name) for index, name in enumerate(names))


def _pairs(pattern: str, text: str) -> dict[str, str]:
    return {key: value.strip() for key, value in re.findall(pattern, text, re.MULTILINE)}


def _first(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text, re.MULTILINE)
    return found[1].strip() if found else None


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() else None
