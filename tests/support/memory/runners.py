"""The host's real runner, started in unusual ways: with a test kernel, or under an independent profiler."""

import json
import re
import shlex
import subprocess
from pathlib import Path

from device_agents.build.sdk import fetch_sdk
from device_agents.build.tools import find_compiler, host_arch, host_system
from device_agents.build.wheel_runner import host_runner
from device_agents.bundle import MANIFEST
from device_agents.contract import Monitor
from device_agents.host.files import HostFile
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH


def real_runner():
    return host_runner(DEFAULT_EXECUTORCH, Monitor())


def build_probe_kernel(folder):
    sdk = fetch_sdk(DEFAULT_EXECUTORCH, host_system(), host_arch(), Monitor())
    library = folder / "probe_kernel.so"
    libraries = real_runner().root / "lib"
    # Unoptimised, or the compiler drops the allocations that nothing uses.
    flags = ["-std=c++17", "-O0", "-fno-builtin", "-shared", "-fPIC", "-DC10_USING_CUSTOM_GENERATED_MACROS"]
    includes = [f"-I{sdk}/include", f"-I{sdk}/include/executorch/runtime/core/portable_type/c10"]
    link = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lexecutorch", "-pthread"]
    source = Path(__file__).with_name("probe_kernel.cpp")
    compiler = find_compiler(host_system(), host_arch())
    subprocess.run([*compiler, *flags, *includes, source, "-o", library, *link], check=True)
    return library


def wrapped_runner(folder, program="memory", **environment):
    """A bundle for --runner whose only program starts one of the real ones with this environment."""
    real = real_runner()
    settings = [f"{name}={value}" for name, value in environment.items()]
    folder.mkdir(parents=True)
    script = folder / "start"
    script.write_text(
        f'#!/bin/sh\nexec env {shlex.join([*settings, *real.command(str(real.root), program)])} "$@"\n'
    )
    script.chmod(0o755)
    file = HostFile.of(script)
    manifest = json.loads((real.root / MANIFEST).read_text())
    manifest.update(
        files={"start": {"sha256": file.sha256, "size": file.size}}, programs={"default": "start"}
    )
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return folder


def heaptrack_peak(model, threads, folder):
    """The peak heap that heaptrack sees in the timing pass, whose program holds none of our tracker."""
    folder.mkdir(parents=True)
    job = {"id": "heaptrack", "pass": "timing", "files": {"model": str(model)}, "threads": threads}
    (folder / "job.json").write_text(json.dumps({**job, "warmup": 0, "iterations": 4}))
    real = real_runner()
    command = ["heaptrack", "-o", folder / "profile", *real.command(str(real.root)), folder / "job.json"]
    subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    assert json.loads((folder / "result.json").read_text())["status"] == "ok"
    summary = subprocess.check_output(["heaptrack_print", next(folder.glob("profile*"))], text=True)
    number, unit = re.search(r"peak heap memory consumption: ([\d.]+)([BKMG])", summary).groups()
    return float(number) * 1000 ** "BKMG".index(unit)
