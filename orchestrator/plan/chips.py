"""An export that is compiled for one chip takes it from its devices, unless the user named one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from device_agents.errors import UsageError
from orchestrator.backends import BY_NAME
from orchestrator.export.request import ExportRequest
from orchestrator.plan.devices import Inventory, expand
from orchestrator.plan.probing import soc_of
from orchestrator.plan.workload import Workload


def with_chips(workloads: Sequence[Workload], inventory: Inventory, dry_run: bool) -> list[Workload]:
    """A dry run asks no device, so such an export stays one that is yet to be made."""
    ask = cache(partial(soc_of, inventory=inventory))
    ready = []
    for one in workloads:
        request = one.supply and one.supply.identity
        if isinstance(request, ExportRequest) and BY_NAME[request.backend].chips and not request.soc:
            devices = expand(one.devices, inventory)
            if dry_run:
                ready.append(replace(one, supply=None) if set(devices) != {"local"} else one)
                continue
            one = _for_chip(one, request, _chip(request.backend, devices, ask))
        ready.append(one)
    return ready


def _chip(backend: str, devices: Sequence[str], ask: Callable[[str], str | None]) -> str:
    chips = {}
    for name in devices:
        if not (chip := BY_NAME[backend].chip_of(ask(name))):
            has = f"has {ask(name)}, which it does not know" if ask(name) else "does not name its own"
            raise UsageError(
                f"{backend} compiles for one chip, and {name} {has}",
                f"Give --soc, as one of {', '.join(BY_NAME[backend].chips)}.",
            )
        chips[chip] = name
    if len(chips) > 1:
        each = " and ".join(f"{name} has the {chip}" for chip, name in chips.items())
        raise UsageError(
            f"{backend} compiles for one chip, but {each}",
            "List the devices in a suite, which exports for each.",
        )
    return next(iter(chips))


def _for_chip(workload: Workload, request: ExportRequest, chip: str) -> Workload:
    from orchestrator.plan.exports import exported_workload

    settings = replace(workload.settings, soc=chip, shape=request.shape)
    made = exported_workload(request.source, request.backend, request.precision, settings)
    return replace(workload, supply=made.supply, settings=replace(workload.settings, soc=chip))
