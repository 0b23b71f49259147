"""The values that a case runs with, whether the user gave them or not. Budgets select by these."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from device_agents.state.topology import parse_cpu_list
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.export.request import BACKENDS, ExportRequest
from orchestrator.formats.program import Tensor
from orchestrator.formats.pte import read_program
from orchestrator.plan.apps import DEFAULTS
from orchestrator.plan.generate import Generating
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.workload import Workload

_OF_THE_FILE = ("backend", "precision", "shape", "load_mode", "prompt_tokens", "depth")


@dataclass(frozen=True)
class Planned:
    """One method of a model whose file is at hand."""

    model: CheckedModel
    method: str
    generating: Generating


def has_value(workload: Workload, planned: Planned | None, axis: str, wanted: Collection[Any]) -> bool | None:
    """None where that cannot be known before the model runs, or without `planned`."""
    values = values_of(workload, planned, axis)
    if axis == "cpus":
        return any(_cores(one) == _cores(other) for one in values or () for other in wanted)
    return None if values is None else any(value in wanted for value in values)


def needs_file(workload: Workload, axes: Collection[str]) -> bool:
    return any(axis in _OF_THE_FILE and values_of(workload, None, axis) is None for axis in axes)


def values_of(workload: Workload, planned: Planned | None, axis: str) -> list[Any] | None:
    """Empty where the axis does not apply. A model may have several backends."""
    settings, request = workload.settings, workload.supply and workload.supply.identity
    if isinstance(request, ExportRequest) and (exported := getattr(request, axis, None)):
        return [exported]
    given = getattr(settings, axis, None)
    if axis == "threads" and given is None:  # a pinned runner takes a thread for each core
        cores = _cores(settings.cpus) if settings.cpus else None
        return [len(cores)] if isinstance(cores, list) else None
    if axis not in _OF_THE_FILE or (axis in ("shape", "load_mode") and given):
        return [] if given is None else [given]
    if planned is None:
        return None
    if axis == "shape":
        return _shapes(workload, planned)
    if axis == "load_mode":  # every platform's library loads alike
        return [DEFAULTS[settings.like or "linux"][planned.generating.language is not None].load_mode]
    if axis == "backend":
        return _backends(planned.model)
    if axis == "precision":
        return _precisions(planned.model)
    return [planned.generating.job[axis]] if planned.generating.language else []


def _cores(cpus: str) -> list[int] | str:
    return cpus if cpus.isalpha() else parse_cpu_list(cpus)


def _shapes(workload: Workload, planned: Planned) -> list[str]:
    method = read_program(planned.model.files["model"].path).methods[planned.method]
    given = planned.model.attach(planned.method, workload.settings).job.get("inputs")
    own = (value.shape for index in method.inputs if isinstance(value := method.values[index], Tensor))
    shapes = [one["shape"] for one in given if one] if given else list(own)
    # As in `--shape`, one shape stands for several inputs that share it.
    each = {show_shapes([shape]) for shape in shapes}
    return list(dict.fromkeys([show_shapes(shapes), *(each if len(each) == 1 else ())]))


def _backends(model: CheckedModel) -> list[str]:
    if backend := model.export_record.get("backend"):
        return [backend]
    delegates = [name.casefold().removesuffix("backend") for name in model.summary.backends]
    return [name for name in delegates if name in BACKENDS] if delegates else ["portable"]


def _precisions(model: CheckedModel) -> list[str] | None:
    from orchestrator.formats.held_precision import precision_of

    if record := model.export_record:
        return [record.get("quantization") or record["dtype"]]
    return [held] if (held := precision_of(model.files["model"].path)) else None
