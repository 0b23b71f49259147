"""What ExecuTorch's published library for each platform holds, and where an app finds the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from orchestrator.plan.model import Case

_TORCHAO = "TorchAO's kernels"


@dataclass(frozen=True)
class Library:
    name: str
    parts: tuple[str, ...]
    elsewhere: Mapping[str, str] = field(default_factory=dict)


LIBRARIES = {
    "android": Library(
        "org.pytorch:executorch-android",
        ("XnnpackBackend",),
        {
            "VulkanBackend": "Depend on org.pytorch:executorch-android-vulkan instead.",
            "QnnBackend": "Depend on org.pytorch:executorch-android-qnn instead.",
            _TORCHAO: "Build the Android library with -DEXECUTORCH_BUILD_KERNELS_TORCHAO=ON, and link "
            "torchao_ops_executorch into it; or quantize the model for XNNPACK.",
        },
    ),
    "apple": Library(
        "ExecuTorch's Swift package", ("XnnpackBackend", "CoreMLBackend", "MPSBackend", _TORCHAO)
    ),
    "linux": Library(
        "the executorch wheel", ("XnnpackBackend", "OpenvinoBackend", "CudaBackend", "QnnBackend", _TORCHAO)
    ),
}


def lacking(case: Case, library: Library) -> Iterator[tuple[str, str]]:
    """Each part that the model needs and the library lacks, with how to get it."""
    calls_torchao = any(name.startswith("torchao::") for name in case.job.get("operators", ()))
    for part in (*case.job.get("backends", ()), *[_TORCHAO] * calls_torchao):
        if part not in library.parts:
            yield part, library.elsewhere.get(part, "Build ExecuTorch from source with it, for your app too.")
