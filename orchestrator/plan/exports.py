"""Models that are exported before they run."""

import itertools
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.backends import DEFAULT
from orchestrator.backends.targets import usual_precision
from orchestrator.catalogue.settings import Settings
from orchestrator.catalogue.text import printable
from orchestrator.export.description import describe_export
from orchestrator.export.exporter import cached_export, export
from orchestrator.export.request import ExportRequest, Source
from orchestrator.export.side_by_side import BATCH
from orchestrator.export.sidecars import Sidecars
from orchestrator.plan.workload import Say, Supply, Workload
from orchestrator.tensors.attach import read_metadata


def exported_workload(source: Source, backend: str, precision: str, settings: Settings) -> Workload:
    request = ExportRequest.in_precision(source, backend, precision, settings)
    # The export has that shape, so the run needs to be told none.
    settings = replace(settings, shape=None) if request.shape else settings
    return Workload(source.name, Path(str(request)), settings, supply=supply_of(request), exists=False)


def supply_of(request: ExportRequest) -> Supply:
    cached, make = partial(cached_export, request, _tell), partial(_export, request)
    return Supply(request, str(request.source), cached, make, request.check)


def _export(request: ExportRequest, say: Say) -> Path:
    model = export(request, say, force=True)  # the caller has looked in the cache, or chose not to
    which = f" ({request})" if BATCH.get() else ""
    say(f"  {describe_export(read_metadata(Sidecars(model).metadata))}{which}")
    return model


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def each_export(source: Source, like: Workload, overrides: Mapping[str, Any]) -> list[Workload]:
    """One for each backend and precision. Those that the user named are part of its variant."""
    axes = {"backend": overrides.get("backends"), "precision": overrides.get("precisions")}
    workloads = []
    for chosen in itertools.product(axes["backend"] or (DEFAULT,), axes["precision"] or (None,)):
        named = {axis: value for (axis, given), value in zip(axes.items(), chosen, strict=True) if given}
        workloads.append(
            replace(
                exported_workload(source, chosen[0], chosen[1] or usual_precision(chosen[0]), like.settings),
                devices=like.devices,
                methods=like.methods,
                variant={**named, **like.variant},
                default_passes=like.default_passes,
            )
        )
    return workloads
