"""The programs that a build calls: where they are, and how their failures read."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from device_agents.errors import BuildError
from device_agents.host.developer_tools import find_tool

SHOWN_LINES = 15
WATCH_SECONDS = 0.1
# CMake tells of a compiler's failure first, and quotes the compiler's own words far below.
ERRORS = (
    re.compile(r"\berror:|undefined (reference|symbol)|\bld(\.\w+)?: (?!warning)", re.IGNORECASE),
    re.compile("CMake Error"),
)
MAC_REMEDY = (
    "Install one with `xcode-select --install`, or name one in CXX. With Xcode, accept its licence first."
)
HOST_FLAGS = ("CXXFLAGS", "LDFLAGS")
# What conda, Homebrew and the like set for programs that run on this host. No other device's build sees it.
WITHOUT_HOST_SETTINGS: Mapping[str, None] = dict.fromkeys(
    (
        *(*HOST_FLAGS, "CFLAGS", "CPPFLAGS", "ASMFLAGS", "OBJCFLAGS", "OBJCXXFLAGS"),
        *("CC", "CXX", "CPP", "AS", "LD", "AR", "NM", "RANLIB", "STRIP", "LIBTOOL", "LIPO"),
        *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH"),
        *("COMPILER_PATH", "GCC_EXEC_PREFIX", "SDKROOT", "MACOSX_DEPLOYMENT_TARGET"),
        *("CMAKE_TOOLCHAIN_FILE", "CMAKE_OSX_ARCHITECTURES", "CMAKE_PREFIX_PATH"),
        *("CMAKE_INCLUDE_PATH", "CMAKE_LIBRARY_PATH"),
    )
)


def normal_arch(name: str) -> str:
    return {"arm64": "aarch64", "arm64-v8a": "aarch64", "amd64": "x86_64"}.get(name.lower(), name)


def host_arch() -> str:
    return normal_arch(os.uname().machine)


def host_system() -> str:
    return "macos" if sys.platform == "darwin" else "linux"


def build_tool(name: str) -> str:
    """cmake or ninja: the one that was installed with this package, else the one on PATH."""
    places = [str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
    if (package := find_spec(name)) and package.origin:
        places.insert(0, str(Path(package.origin).parent / "data/bin"))
    if found := shutil.which(name, path=os.pathsep.join(places)):
        return found
    raise BuildError(f"{name} is not installed", f"Install it with `pip install {name}`.")


def compiler_variable(system: str, arch: str) -> str:
    """The environment variable that chooses the compiler for this target."""
    return "CXX" if (system, arch) == (host_system(), host_arch()) else f"ORCHESTRATE_CXX_{arch.upper()}"


def installed_compiler(system: str, arch: str) -> list[str] | None:
    variable = compiler_variable(system, arch)
    if chosen := shlex.split(os.environ.get(variable, "")):
        if program := find_tool(*chosen, "--version"):
            return [os.path.abspath(program), *chosen[1:]]
        if shutil.which(chosen[0]):
            raise BuildError(f"{variable} names {chosen[0]}, which does not run", MAC_REMEDY)
        raise BuildError(
            f"{variable} names {chosen[0]}, which is not a program", f"Correct or unset {variable}."
        )
    cross_names = [f"{arch}-linux-gnu-g++", f"{arch}-unknown-linux-gnu-g++"]
    for name in ["c++", "g++", "clang++"] if variable == "CXX" else cross_names:
        if program := find_tool(name, "--version"):
            return [os.path.abspath(program)]
    return None


def find_compiler(system: str, arch: str) -> list[str]:
    """For the builds that the fetched toolchain cannot do: for macOS, or against the user's ExecuTorch."""
    if compiler := installed_compiler(system, arch):
        return compiler
    variable = compiler_variable(system, arch)
    if system == "macos":
        raise BuildError("No working C++ compiler was found to build the runner for this Mac", MAC_REMEDY)
    raise BuildError(
        f"No C++ compiler for {arch} Linux was found to build the runner",
        f"Name the one that built your ExecuTorch in {variable}; or run `orchestrate runner build` "
        "on a machine that has it, and pass its bundle with --runner.",
    )


def run_tool(
    command: Sequence[str | Path],
    failure: str,
    remedy: str,
    env: Mapping[str, str | None] | None = None,
    meanwhile: Callable[[], None] | None = None,
) -> str:
    """Returns the tool's output, or raises `BuildError` with the part of it that says what went wrong.

    None in `env` unsets a variable. `meanwhile` is called often, and stops the tool by raising. Ctrl-C then
    does not reach the tool itself, whose death would read as its failure.
    """
    try:
        process = subprocess.Popen(
            command,
            env={name: value for name, value in {**os.environ, **(env or {})}.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=meanwhile is not None,
        )
    except OSError as error:
        raise BuildError(f"{failure}: cannot run {command[0]} ({error.strerror})", remedy) from error
    with process:
        output = _watch(process, meanwhile) if meanwhile else process.communicate()[0]
    if process.returncode != 0:
        raise BuildError(f"{failure}:\n{_cause(output)}\n", remedy)
    return output


def _watch(process: subprocess.Popen[str], meanwhile: Callable[[], None]) -> str:
    try:
        while True:
            meanwhile()
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=WATCH_SECONDS)[0]
    except BaseException:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
        process.communicate()  # until its children, too, have stopped writing
        raise


def _cause(output: str) -> str:
    # A package index's address may hold a token.
    lines = re.sub(r"(?<=://)[^/\s]*@", "****@", output).strip().splitlines()
    errors = [index for pattern in ERRORS for index, line in enumerate(lines) if pattern.search(line)]
    start = max(errors[0] - 2 if errors else len(lines) - SHOWN_LINES, 0)
    return "\n".join(f"  {line[:300]}" for line in lines[start : start + SHOWN_LINES])
