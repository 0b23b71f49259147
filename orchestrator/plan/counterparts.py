"""Says which workload of a base suite stands for which of the new one."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from device_agents.host.files import HostFile
from orchestrator.catalogue.settings import SWEPT
from orchestrator.export.request import ExportRequest
from orchestrator.plan.workload import Workload


@dataclass
class Counterparts:
    pairs: list[tuple[Workload, Workload]]  # the base's first, in the new suite's order
    removed: list[Workload]
    added: list[Workload]


def counterparts(bases: Sequence[Workload], news: Sequence[Workload]) -> Counterparts:
    """Ever looser keys pair what is left, where a key has one workload on each side of a device."""
    left = dict(enumerate(bases)), dict(enumerate(news))
    kept_names = {one.name for one in bases} & {one.name for one in news}
    keys: list[Callable[[Workload], Hashable]] = [
        lambda one: (one.name, *one.variant.items(), one.methods),
        lambda one: (one.name, *one.variant.items()),
        lambda one: (one.name, _chosen(one)),
        lambda one: (_content(one), _chosen(one)),  # renamed, and nothing else
        lambda one: one.name,  # with another setting
        lambda one: (one.name in kept_names and one.name, _chosen(one)),  # renamed, and changed
    ]
    paired = {}
    for key in keys:
        places: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, workloads in enumerate(left if all(left) else ()):
            for place, workload in workloads.items():
                places[key(workload), workload.devices][side].append(place)
        for base, new in places.values():
            if len(base) == len(new) == 1:
                paired[new[0]] = left[0].pop(base[0]), left[1].pop(new[0])
    return Counterparts([paired[place] for place in sorted(paired)], *(list(side.values()) for side in left))


def _chosen(workload: Workload) -> Hashable:
    """Its place in the matrix, whichever of these values its variant shows."""
    request = workload.supply and workload.supply.identity
    export = (
        (request.backend, request.precision, request.shape) if isinstance(request, ExportRequest) else None
    )
    return export, *(getattr(workload.settings, name) for name in SWEPT)


def _content(workload: Workload) -> str:
    return workload.supply.source if workload.supply else HostFile.of(workload.path).sha256
