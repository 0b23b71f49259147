"""What the user's samples give for a spec: eager PyTorch's outputs, and each quantized module's harm."""

from collections.abc import Callable
from pathlib import Path

from device_agents.files import HostFile
from orchestrator.export.cache import Task
from orchestrator.export.exporter import derived, export
from orchestrator.export.request import ExportRequest
from orchestrator.export.sample_files import check_exists, content_of
from orchestrator.export.sidecars import Sidecars

PREPARED = "samples.npz"
DIAGNOSIS = "diagnosis.json"
Say = Callable[[str], None]


def prepared_samples(request: ExportRequest, samples: Path, say: Say) -> Path:
    """An uncompressed `.npz` of the model's inputs, labels and references. All precisions share it."""
    check_exists(samples, "--samples")
    # They tell of a forced export that found other weights, where the cache cannot see.
    eager = HostFile.of(Sidecars(export(request, lambda _: None)).outputs).sha256
    plain = ExportRequest(
        request.source,
        context_length=request.context_length,
        shape=request.shape,
        calibration=request.calibration,
    )
    doing = f"Running {request.source} in PyTorch on {samples}"
    task = Task(
        "eager_samples", doing, samples.absolute(), lambda: [eager, samples.suffix, content_of(samples)]
    )
    return derived(plain, task, say) / PREPARED


def diagnosis(request: ExportRequest, samples: Path, say: Say) -> Path | None:
    """A JSON file for `advice.advise`. It holds nothing of the samples."""
    if request.quantize == "none":
        return None
    prepared = prepared_samples(request, samples, say)
    task = Task("blame", f"Finding what quantizing costs {request}", prepared, lambda: [prepared.parent.name])
    return derived(request, task, say) / DIAGNOSIS
