"""The licences of what a bundle carries, for a bundle that leaves this machine."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from device_agents.build.portable import system_library
from device_agents.build.toolchain.fetch import sysroot_folder
from device_agents.build.tools import installed_compiler, run_tool
from device_agents.bundle import RunnerBundle
from device_agents.errors import BuildError
from device_agents.ownership.cache import store

FOLDER = "licenses"
NOTICE = "NOTICE.txt"
_NOTICE_BEGINS = "Built with ExecuTorch "
# The first pattern that matches a file's name tells where it is from, and under what terms.
ORIGINS = {
    r"ptebench": "ptebench; it includes code from ExecuTorch's headers, and any of its static libraries",
    r"libtorch|libc10|_C\.": "ptebench's stand-in for torch, which holds none of torch's code",
    r"libexecutorch|libqnn_executorch|libcustom_ops|libaoti|mlx": "ExecuTorch, BSD-3-Clause; "
    "it includes XNNPACK and other projects, "
    "whose licences are in ExecuTorch's third-party folders (https://github.com/pytorch/executorch)",
    r"libstdc\+\+|libgcc_s|libgomp|libatomic": "GCC, GPL-3.0-or-later with the GCC Runtime Library Exception",
    r"ld-linux|lib(c|m|dl|rt|pthread)\.so\.": "The GNU C Library, LGPL-2.1-or-later",
    r"libc\+\+_shared": "The Android NDK's LLVM, Apache-2.0 with the LLVM exception",
    r"": "Supplied by whoever built this bundle, under its vendor's terms",
}
COMMON_TEXTS = ("/usr/share/common-licenses/LGPL-2.1", "/usr/share/common-licenses/GPL-3")


def write_licences(bundle: RunnerBundle, folder: Path) -> None:
    """A notice, and the licence texts that the host has. They are not its files, so never pushed."""
    target = folder / FOLDER
    target.mkdir(exist_ok=True)
    names = [name for name in bundle.files if name.startswith(("bin/", "lib/"))] or [
        bundle.programs["default"]
    ]
    origins = {name: _origin(Path(name).name) for name in names}
    lines = [f"{name}: {origin}" for name, origin in origins.items()]
    (target / NOTICE).write_text("\n".join([f"{_NOTICE_BEGINS}{bundle.executorch}.", "", *lines, ""]))

    for text in (store() / "sdk").glob(f"{bundle.executorch}-*/licenses/LICENSE"):
        shutil.copyfile(text, target / "executorch.txt")
    if "lib/libstdc++.so.6" in bundle.files:
        for name, text in _toolchain_texts(bundle.arch).items():
            with suppress(FileNotFoundError):  # containers often leave the documentation out
                shutil.copyfile(text, target / f"{name}.txt")


def is_notice(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(_NOTICE_BEGINS.encode())


def _origin(name: str) -> str:
    return next(origin for pattern, origin in ORIGINS.items() if re.match(pattern, name))


def _toolchain_texts(arch: str) -> dict[str, Path]:
    texts = {Path(text).name: Path(text) for text in COMMON_TEXTS}
    compiler = installed_compiler("linux", arch)
    if compiler is None:
        fetched = sysroot_folder(arch).glob("*/sysroot/usr/share/licenses/glibc/*")
        return texts | {f"glibc-{text.name}": text for text in fetched}
    for name in ("libc.so.6", "libstdc++.so.6"):
        with suppress(BuildError):  # another distribution, or a toolchain from no package
            path = str(system_library(compiler, name)).removeprefix("/usr")
            package = run_tool(["dpkg-query", "--search", f"*{path}"], "No package", "").partition(":")[0]
            texts[package] = Path("/usr/share/doc", package, "copyright")
    return texts
