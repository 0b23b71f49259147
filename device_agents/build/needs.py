"""What a runner against the user's own ExecuTorch needs of that install, of the SDK and of the phone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from device_agents import qnn
from device_agents.build.install import Install
from device_agents.errors import UsageError

Finding = tuple[str, bool, str]  # what is needed, whether it is there, and a detail or how to get it
_OPTIONS = {
    "extension_data_loader": "EXECUTORCH_BUILD_EXTENSION_DATA_LOADER",
    "extension_flat_tensor": "EXECUTORCH_BUILD_EXTENSION_FLAT_TENSOR",
    "extension_named_data_map": "EXECUTORCH_BUILD_EXTENSION_NAMED_DATA_MAP",
    "extension_threadpool": "EXECUTORCH_BUILD_PTHREADPOOL",
}
_ANDROID_LIBRARIES = (qnn.HTP, qnn.SYSTEM, "libQnnGpu.so", "libQnnHtpPrepare.so")


def of_install(install: Install, arch: str) -> Iterator[Finding]:
    built = install.other_arch(arch)
    remedy = f"it is built for {built}, not {arch}; pass --arch {built}, or an install for {arch}"
    yield f"ExecuTorch {install.version} for {arch}", not built, remedy if built else str(install.prefix)
    for target, option in _OPTIONS.items():
        is_there = install.has(target)
        yield target, is_there, "installed" if is_there else f"build ExecuTorch with -D{option}=ON"


def of_qnn(install: Install, given: Sequence[Path], soc: str | None) -> Iterator[Finding]:
    """For Android. `soc` is the phone's, if the user named one."""
    if "QnnBackend" not in install.backends:
        return
    names, generation = {path.name for path in qnn_libraries(given, soc)}, qnn.generation_of(soc)
    if soc:
        known = f"{qnn.chip_in(soc)}, whose DSP is a V{generation}"
        yield "a chip that QNN runs on", bool(generation), known if generation else f"{soc} is none"
    missing = [
        name
        for name in (qnn.HTP, qnn.SYSTEM, *(qnn.dsp_libraries(generation) if generation else ()))
        if name not in names
    ]
    if not generation and not any(name.endswith("Skel.so") for name in names):
        missing.append("a DSP's libQnnHtpV*Skel.so")
    remedy = (
        f"{', '.join(missing)} not found; set {qnn.SDK_VARIABLE} to the full SDK that ExecuTorch was built "
        "with, or name each library with --library"
    )
    yield "Qualcomm's libraries for Android", not missing, remedy if missing else f"{len(names)} found"


def qnn_libraries(given: Sequence[Path], soc: str | None) -> list[Path]:
    """Those that the user named, else those of the user's SDK, for one generation of DSP or for all."""
    if named := [path for path in given if path.name.startswith("libQnn")]:
        return named
    own = qnn.generation_of(soc)
    generations = [own] if own else sorted({generation for _, generation in qnn.CHIPS.values()})
    places = [f"lib/aarch64-android/{name}" for name in _ANDROID_LIBRARIES]
    places += [place for generation in generations for place in qnn.dsp_libraries(generation).values()]
    sdk = qnn.own_sdk()
    return [sdk / place for place in places if (sdk / place).is_file()] if sdk else []


def require(findings: Sequence[Finding]) -> None:
    """Names all that is missing at once."""
    if missing := [f"\n  {what}: {detail}" for what, present, detail in findings if not present]:
        raise UsageError(f"The runner cannot be built without:{''.join(missing)}\n", "See docs/runner.md.")
