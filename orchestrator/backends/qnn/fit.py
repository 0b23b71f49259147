"""A QNN model is compiled for one chip by one QAIRT, and an older QAIRT refuses it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from device_agents import qnn as sdk
from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo
from orchestrator.backends.interface import BuiltFor
from orchestrator.formats.flatbuffer import Buffer
from orchestrator.formats.pte import Compiled

QAIRT = "QAIRT"
_SPEC = "qnn_compile_spec"
_SOC, _ONLINE_PREPARE, _TARGETS = 0, 4, 13  # slots of `QnnExecuTorchOptions` in qc_compiler_spec.fbs
_CHIP_NAMES = {number: chip for chip, (number, _) in sdk.CHIPS.items()}
_OTHER_MAKERS = ("google", "mediatek", "samsung", "hisilicon", "spreadtrum", "unisoc")


def built_for(compiled: Compiled) -> BuiltFor:
    chips: tuple[str, ...] = ()
    if spec := compiled.specs.get(_SPEC):
        options = Buffer(spec).root()
        several = options.table(_TARGETS)
        socs = (one.table(_SOC) for one in (several.tables(0) if several else [options]))
        if not options.unsigned(_ONLINE_PREPARE, 1):  # such a model is compiled on the device
            numbers = (soc.signed(0, 4) for soc in socs if soc)
            chips = tuple(_CHIP_NAMES.get(number, f"chip number {number}") for number in numbers)
    build = sdk.BUILD_ID.search(compiled.data, compiled.start, compiled.start + compiled.size)
    versions = {QAIRT: build[1].decode()} if build else {}
    if generations := [f"V{sdk.CHIPS[chip][1]}" for chip in chips if chip in sdk.CHIPS]:
        versions["Hexagon"] = ", ".join(dict.fromkeys(generations))
    return BuiltFor(chips, versions)


def obstacles(
    built: Sequence[BuiltFor], device: DeviceInfo, runner: RunnerBundle, simulated: bool
) -> Iterator[str]:
    library = _library(device, runner)
    if simulated and device.transport == "local" and library is None:
        yield f"QNN's simulator is not installed. {sdk.how_to_get_host_library()}"
    own = sdk.version_of(library) if library else None
    for one in built:
        if not simulated:
            yield from _of_chip(one.chips, device)
        needed = one.versions.get(QAIRT)
        if own and needed and _release(needed) > _release(own):
            yield (
                f"The model was compiled by QAIRT {needed}, and the runner has the older QAIRT {own}. "
                f"Export it with {sdk.SDK_VARIABLE} at {own}, or give the runner {needed} or later."
            )
    if f"lib/{sdk.HTP}" in runner.files and (generation := sdk.generation_of(device.soc)):
        names = sdk.dsp_libraries(generation)
        if missing := [name for name in names if f"lib/{name}" not in runner.files]:
            yield (
                f"The runner lacks {' and '.join(missing)}, which the {sdk.chip_in(device.soc)} needs. "
                "Build it again with an SDK that has them."
            )


def _library(device: DeviceInfo, runner: RunnerBundle) -> Path | None:
    if carried := runner.files.get(f"lib/{sdk.HTP}"):
        return carried.path
    if device.transport != "local":
        return None
    chosen = os.environ.get(sdk.HTP_VARIABLE)
    return Path(chosen) if chosen and os.path.isfile(chosen) else sdk.host_library()


def _of_chip(chips: Sequence[str], device: DeviceInfo) -> Iterator[str]:
    chip, wanted = sdk.chip_in(device.soc), " or ".join(chips) or "Qualcomm's NPU"
    if (device.soc or "").casefold().startswith(_OTHER_MAKERS) or device.platform in ("ios", "macos"):
        yield (
            f"The model was compiled for {wanted}, and this device's chip, {device.soc}, is not Qualcomm's. "
            "Export it for another --backend."
        )
    elif chip and chips and chip not in chips and not (chip not in sdk.CHIPS and chips[0] not in sdk.CHIPS):
        remedy = (
            f"Export it with --soc {chip}." if chip in sdk.CHIPS else "ExecuTorch cannot compile for that."
        )
        yield f"The model was compiled for {wanted}, and this device has the {chip}. {remedy}"


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]
