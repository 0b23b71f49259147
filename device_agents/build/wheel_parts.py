"""The wheel's kernels and backends that the runner does not link, but loads for a model that calls them."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path

from device_agents import qnn
from device_agents.build.libraries import add_library
from device_agents.errors import BuildError
from device_agents.on_demand import LISTING, Part

LLM_KERNELS = Part("the LLM kernels", operators=("llama::", "preprocess::tile_crop"))
BACKENDS = (
    Part(
        "the OpenVINO backend",
        backends=("OpenvinoBackend",),
        libraries=("libexecutorch_backend_openvino.so",),
        vendor_library="libopenvino_c.so",
        vendor_variable="OPENVINO_LIB_PATH",
        remedy="For `local`, run `pip install openvino`. Elsewhere, install OpenVINO on the device, and set "
        "OPENVINO_LIB_PATH there to that library's path.",
    ),
    Part(
        "the CUDA backend",
        backends=("CudaBackend",),
        libraries=(
            "libexecutorch_extension_cuda.so",
            "libaoti_cuda_shims.so",
            "libexecutorch_backend_cuda.so",
        ),
        vendor_library="libcudart.so.13",
        vendor_variable="ORCHESTRATE_CUDART",
        remedy="Install CUDA 13's runtime on the device, or set ORCHESTRATE_CUDART there to its path.",
    ),
    Part(
        "the QNN backend",
        backends=("QnnBackend",),
        libraries=("libexecutorch_backend_qnn.so",),
        vendor_library=qnn.HTP,
        vendor_variable=qnn.HTP_VARIABLE,
        vendor_siblings=(qnn.SYSTEM,),
        remedy=f"For `local`, install the qnn extra or set {qnn.SDK_VARIABLE}. Elsewhere, set "
        f"{qnn.HTP_VARIABLE} on the device to that library's path.",
    ),
    Part(
        "the MLX backend",
        backends=("MLXBackend",),
        libraries=("libexecutorch_backend_mlx.dylib",),
        resources=("mlx.metallib",),
    ),
)
# Where pip puts a vendor's library: the package, and the file inside it.
PIP_INSTALLED = {
    "OPENVINO_LIB_PATH": ("openvino", "libs/libopenvino_c.so*"),
    "ORCHESTRATE_CUDART": ("nvidia", "cu13/lib/libcudart.so.13"),
}


def plan_parts(sdk: Path, scratch: Path) -> tuple[list[Part], dict[str, str]]:
    """The parts that this SDK has, and the CMake options that build what they lack."""
    from device_agents.build.torch_stand_in import fit_stand_in

    parts = [part for part in BACKENDS if all((sdk / name).exists() for name in part.files)]
    kernels = next(sdk.glob("lib/libcustom_ops_aot_lib.*"), None)
    if kernels is None:
        return parts, {}
    try:
        stand_ins = fit_stand_in(kernels, scratch / "torch")
    except BuildError as differs:
        # Every other model can still run on this ExecuTorch.
        return [*parts, replace(LLM_KERNELS, problem=differs.message, remedy=differs.remedy)], {}
    options = {
        "PTEBENCH_TORCH_LIBRARIES": ";".join(stand_ins),
        "PTEBENCH_TORCH_SYMBOLS": str(scratch / "torch"),
    }
    return [*parts, replace(LLM_KERNELS, libraries=(*stand_ins, kernels.name))], options


def add_parts(parts: Sequence[Part], sdk: Path, folder: Path) -> None:
    for name in (name for part in parts for name in part.files):
        if not (folder / name).exists():
            add_library(folder, sdk / name)
    (folder / LISTING).write_text(json.dumps([asdict(part) for part in parts], indent=1) + "\n")


def pip_installed_vendor_libraries() -> dict[str, str]:
    """Those beside ptebench, each by the variable that tells the runner of it, unless that is set."""
    simulator = None if os.environ.get(qnn.HTP_VARIABLE) else qnn.host_library()
    return ({qnn.HTP_VARIABLE: str(simulator)} if simulator else {}) | {
        variable: str(library)
        for variable, (package, pattern) in PIP_INSTALLED.items()
        if not os.environ.get(variable) and (spec := find_spec(package))
        for place in spec.submodule_search_locations or ()
        for library in Path(place).glob(pattern)
    }
