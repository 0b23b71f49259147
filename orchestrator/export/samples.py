"""What the user's samples give for a spec: eager PyTorch's outputs, each module's harm, and its values."""

import json
from collections.abc import Callable
from pathlib import Path

from device_agents.host.files import HostFile
from orchestrator.catalogue.samples import DIAGNOSIS
from orchestrator.export.cache import Task
from orchestrator.export.exporter import derived, export
from orchestrator.export.request import ExportRequest
from orchestrator.export.sample_files import check_exists, content_of
from orchestrator.export.sidecars import Sidecars
from orchestrator.storage.derived import keep

PREPARED = "samples.npz"
TAPS = "taps.json"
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


def diagnosis(request: ExportRequest, prepared: Path, say: Say) -> Path:
    """A JSON file of each quantized module's harm, and of remedies. It holds nothing of the samples."""
    task = Task("blame", f"Finding what quantizing costs {request}", prepared, lambda: [prepared.parent.name])
    return derived(request, task, say) / DIAGNOSIS


def tapped(request: ExportRequest, samples: Path, call: int | None, say: Say) -> Path:
    """A folder with a model that gives its modules' values, their list, and PyTorch's in a file of samples.

    They are for that call of the samples, or without one for the export's own input.
    """
    prepared = None if call is None else str(prepared_samples(request, samples, say))
    order = keep(json.dumps({"samples": prepared, "call": call}).encode(), ".json")
    doing = f"Exporting {request} again, to find the layer at which the device differs"
    return derived(request, Task("taps", doing, order.path, lambda: [order.sha256]), say)
