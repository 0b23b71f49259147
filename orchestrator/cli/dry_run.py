"""`--dry-run`: the plan, with nothing exported, downloaded or connected to."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path

from device_agents.build import check_request
from device_agents.contract import Json
from orchestrator.catalogue import exit_status
from orchestrator.plan.budgets import Limits, limits_by_method, possible_limits
from orchestrator.plan.build import Expander
from orchestrator.plan.devices import configured, expand
from orchestrator.plan.evidence import check_checkable
from orchestrator.plan.generate import plan_generation
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.request import Request
from orchestrator.plan.workload import Workload
from orchestrator.report.layout import table, wrap
from orchestrator.runfolder import dump_json


def print_plan(request: Request, as_json: bool) -> int:
    workloads, delivery = request.workloads(dry_run=True)
    read = cache(CheckedModel.read)
    _check_as_a_run_would(workloads, read)
    expander = Expander(request.inventory)
    for workload in (one for one in workloads if one.exists and one.settings.gives_tolerance):
        check_checkable(expander.cases_of(workload), ())
    entries = [
        {
            "model": workload.name,
            "variant": dict(workload.variant),
            "method": method,
            "device": device,
            "path": str(workload.path),
            "exists": workload.exists,
            "settings": {**asdict(workload.settings), "passes": passes},
            "budgets": limits,
        }
        for workload in workloads
        for method, passes, limits in _methods(workload, read)
        for device in expand(workload.devices, request.inventory)
    ]
    names = dict.fromkeys(
        name for workload in workloads for name in expand(workload.devices, request.inventory)
    )
    phones = [name for name in names if not configured(name, request.inventory)]
    if as_json:
        sys.stdout.write(dump_json({"plan": entries, "upload": delivery.upload}))
        return exit_status.DONE
    lines = _tables(entries)
    lines.append(f"{len(entries)} to measure, on {len(names)} device{'s' * (len(names) != 1)}.")
    if absent := {workload.path for workload in workloads if not workload.exists}:
        lines.append(f"{len(absent)} to export or download first.")
    if phones:
        lines += wrap(f"Not in the inventory, so matched against connected phones: {', '.join(phones)}.")
    if delivery.upload:
        lines += wrap(f"Upload to {delivery.upload}")
    print("\n".join(lines))
    return exit_status.DONE


def _methods(
    workload: Workload, read: Callable[[Path], CheckedModel]
) -> list[tuple[str | None, tuple[str, ...], Limits]]:
    """Each with its passes and its budgets."""
    if not workload.exists:
        names: Sequence[str | None] = workload.methods or [None]
        return [(name, workload.settings.passes, possible_limits(workload)) for name in names]
    methods = plan_generation(workload, read(workload.path))
    limits = limits_by_method(workload, read(workload.path), methods)
    return [(name, one.passes, limits[name]) for name, one in methods.items()]


def _check_as_a_run_would(workloads: Sequence[Workload], read: Callable[[Path], CheckedModel]) -> None:
    for runner in dict.fromkeys((one.settings.executorch, one.settings.runner) for one in workloads):
        check_request(*runner)
    for workload in workloads:
        if workload.exists:
            model = read(workload.path)
            for method in model.select(workload.methods):
                model.check_runs(method, workload.settings)
                if workload.settings.inputs or workload.settings.shape:
                    model.attach(method, workload.settings)


def _tables(entries: Sequence[Json]) -> list[str]:
    """One for each set of passes, so that the names have the line's width."""
    by_passes: dict[str, list[Json]] = {}
    for entry in entries:
        by_passes.setdefault(", ".join(entry["settings"]["passes"]), []).append(entry)
    lines = []
    for passes, group in by_passes.items():
        axes = dict.fromkeys(axis for entry in group for axis in entry["variant"])
        header = ("model", *axes, "method", "device")
        cells = ({**entry, **entry["variant"]} for entry in group)
        rows = [[cell.get(column) or "-" for column in header] for cell in cells]
        lines += [f"Passes: {passes}", *table([header, *rows], "<" * len(header)), ""]
    return lines
