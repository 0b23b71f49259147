"""An ExecuTorch that the user built from source and installed."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from device_agents.build.elf import read_elf
from device_agents.build.sdk import fetch_sdk
from device_agents.build.tools import host_arch, host_system
from device_agents.contract import Monitor
from device_agents.errors import UsageError

# `cmake --install` installs these extensions' libraries, but not their headers.
UNINSTALLED_HEADERS = ("flat_tensor", "memory_allocator", "named_data_map")
_ACCELERATORS = {"vulkan_backend": "VulkanBackend", "qnn_executorch_backend": "QnnBackend"}  # by CMake target


@dataclass(frozen=True)
class Install:
    prefix: Path
    package: Path  # the folder of its CMake package
    version: str

    @classmethod
    def find(cls, prefix: Path, assumed_version: str) -> "Install":
        prefix = prefix.expanduser().resolve()
        targets = next(prefix.glob("lib*/cmake/ExecuTorch/ExecuTorchTargets.cmake"), None)
        if targets is None:
            raise UsageError(
                f"{prefix} holds no ExecuTorch install: it has no lib/cmake/ExecuTorch",
                "Build ExecuTorch with -DCMAKE_INSTALL_PREFIX=DIR, run `cmake --install`, and pass that DIR.",
            )
        return cls(prefix, targets.parent, _version(prefix) or assumed_version)

    @property
    def has_tracer(self) -> bool:
        return b"ET_EVENT_TRACER_ENABLED" in (self.package / "ExecuTorchTargets.cmake").read_bytes()

    def has(self, target: str) -> bool:
        return any(
            f"add_library({target} ".encode() in one.read_bytes() for one in self.package.glob("*.cmake")
        )

    @property
    def backends(self) -> list[str]:
        """Those for a GPU or an NPU."""
        return [backend for target, backend in _ACCELERATORS.items() if self.has(target)]

    def other_arch(self, arch: str) -> str | None:
        elves = filter(None, map(read_elf, self.libraries("*.so*")))
        return next((elf.arch for elf in elves if elf.arch != arch), None)

    def libraries(self, pattern: str) -> list[Path]:
        return sorted(path for path in self.package.parents[1].rglob(pattern) if path.is_file())

    def copy_missing_headers(self, folder: Path, monitor: Monitor) -> None:
        """From the checkout that the install lies in, else from the wheel of the same version."""
        for name in UNINSTALLED_HEADERS:
            inner = Path("extension", name)
            if (self.prefix / "include/executorch" / inner).is_dir():
                continue
            source = next((parent for parent in self.prefix.parents if (parent / inner).is_dir()), None)
            source = (
                source or fetch_sdk(self.version, host_system(), host_arch(), monitor) / "include/executorch"
            )
            for header in (source / inner).rglob("*.h"):
                copy = folder / "executorch" / header.relative_to(source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(header, copy)


def _version(prefix: Path) -> str | None:
    header = prefix / "include/executorch/runtime/core/version.h"
    text = header.read_text(errors="replace") if header.is_file() else ""
    parts = re.findall(r"#define ET_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", text)
    return ".".join(parts) if len(parts) == 3 else None
