"""Multiplies a suite out: models, backends, precisions, swept settings and devices."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from device_agents.contract import DeviceSpec
from device_agents.errors import UsageError
from orchestrator.backends import DEFAULT
from orchestrator.backends.targets import usual_precision
from orchestrator.catalogue.settings import SETTINGS, Settings
from orchestrator.config.model_sources import ModelSource
from orchestrator.config.node import Node, lower_scheme
from orchestrator.config.rules import Cell
from orchestrator.config.suite import EXPORT_AXES, Suite, SuiteModel
from orchestrator.export.request import Source
from orchestrator.plan import devices
from orchestrator.plan.devices import Inventory
from orchestrator.plan.exports import exported_workload
from orchestrator.plan.generate import PROMPT_SETTINGS
from orchestrator.plan.hub_models import from_hub
from orchestrator.plan.shared_lengths import with_shared_lengths
from orchestrator.plan.sweeps import (
    check_count,
    combinations,
    count,
    of_ready_model,
    variant_of,
    with_like_lengths,
)
from orchestrator.plan.workload import Say, Supply, Workload
from orchestrator.storage.downloads import Download
from orchestrator.storage.hub import HubFile

_Pools = dict[str, tuple[DeviceSpec, ...]]


def suite_workloads(suite: Suite, overrides: Mapping[str, Any], inventory: Inventory) -> list[Workload]:
    """One workload for each combination. Nothing is exported or downloaded here."""
    planned: dict[object, tuple[Workload, ModelSource]] = {}
    total = 0
    for model in suite.models:
        values = _values(model, overrides)[1]
        total += count(
            values, isinstance(model.source.origin, Source), len(_pools(model, overrides, inventory))
        )
        with model.source.node.blamed():
            check_count(total)
    for model in suite.models:
        for workload in with_shared_lengths(with_like_lengths(list(_workloads(model, overrides, inventory)))):
            key = (
                workload.name,
                workload.source,
                workload.devices,
                workload.methods,
                *workload.variant.items(),
            )
            first, source = planned.setdefault(key, (workload, model.source))
            if (first, source.origin) != (workload, model.source.origin):
                raise model.source.node.error(
                    f"results could not tell this model from the one on line {source.node.line}",
                    "Give one of the two a `name` of its own.",
                )
    if not planned:
        raise suite.excludes()[0].node.error(
            "the excludes leave nothing to measure", "Check them and --device."
        )
    return [workload for workload, _ in planned.values()]


def unnarrowed(suite: Suite, overrides: Mapping[str, Any], inventory: Inventory) -> list[Workload]:
    """What the suite runs without the flags, and on the other devices that `--device` may name."""
    others = ("local", *inventory, *overrides["devices"]) if "devices" in overrides else ()
    workloads = []
    for flags in ({}, *({"devices": (name,)} for name in others)):
        with suppress(UsageError):  # its own devices may be another lab's
            workloads += suite_workloads(suite, flags, inventory)
    return workloads


def idle_keys(suite: Suite, overrides: Mapping[str, Any], inventory: Inventory) -> list[str]:
    """What the suite says to no effect. It may be meant for another lab, so it is not an error."""
    known = {"local", *overrides.get("devices", ())}
    known.update(name for model in suite.models for name in model.options.values.get("devices", ()))
    known.update(name for spec in inventory.values() for name in (spec.name, spec.url, *spec.tags))
    notes = [
        rule.node.error(f"no device or tag is called {name!r}, so this selects nothing")
        for rule in suite.excludes()
        for name in rule.unknown_devices(known)
    ]
    if not any(isinstance(model.source.origin, Source) for model in suite.models):
        nodes = suite.models[0].options.nodes
        notes += [
            nodes[axis].error("has no effect, since no model is exported")
            for axis in EXPORT_AXES
            if axis in nodes
        ]
    return [note.message for note in notes]


def _values(model: SuiteModel, overrides: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The suite's own, and those with the flags laid over them."""
    # A prompt on the command line replaces the suite's, in whichever form that has it.
    replaced = PROMPT_SETTINGS if overrides.keys() & set(PROMPT_SETTINGS) else ()
    own = {key: value for key, value in model.options.values.items() if key not in replaced}
    values = {**own, **overrides}
    return own, values if isinstance(model.source.origin, Source) else of_ready_model(values)


def _workloads(model: SuiteModel, overrides: Mapping[str, Any], inventory: Inventory) -> Iterator[Workload]:
    own, values = _values(model, overrides)
    budgets = (*model.options.budgets, *overrides.get("budgets", ()))
    settings = Settings(**{key: value for key, value in values.items() if key in SETTINGS})
    for cell in _cells(model, values, _pools(model, overrides, inventory)):
        if any(rule.selects(cell) for rule in model.options.excludes):
            continue
        variant = {"backend": cell.backend, "precision": cell.precision}
        # A suite that sets one of these keeps the labels that its history has.
        variant |= variant_of(cell.swept, values, named=own.keys() - {"cpus", "load_mode", "context_length"})
        yield replace(
            _supplied(model.source, cell, replace(settings, **cell.swept)),
            devices=(cell.device,),
            methods=tuple(values.get("methods", ())),
            variant={axis: value for axis, value in variant.items() if value},
            rules=tuple(rule for rule in budgets if rule.reaches(cell)),
            default_passes="passes" not in values,
        )


def _cells(model: SuiteModel, values: Mapping[str, Any], pools: _Pools) -> Iterator[Cell]:
    exported = isinstance(model.source.origin, Source)
    backends = values.get("backends", (DEFAULT,)) if exported else (None,)
    precisions = values.get("precisions", (None,)) if exported else (None,)
    swept = combinations(values)
    for backend, precision, settings, device in itertools.product(backends, precisions, swept, pools):
        precision = precision or (backend and usual_precision(backend))
        yield Cell(model.source.name, backend, precision, settings, device, pools[device])


def _pools(model: SuiteModel, overrides: Mapping[str, Any], inventory: Inventory) -> _Pools:
    if "devices" in overrides or "devices" not in model.options.values:
        return _pools_named(overrides.get("devices", ("local",)), inventory)
    with model.options.nodes["devices"].blamed():
        return _pools_named(model.options.values["devices"], inventory)


def _pools_named(names: tuple[str, ...], inventory: Inventory) -> _Pools:
    pools = {}
    for name in devices.expand(map(lower_scheme, names), inventory):
        same_address = tuple(spec for spec in inventory.values() if spec.url == name and "://" in name)
        pools[name] = same_address[:1] or devices.configured(name, inventory)
    return pools


def _supplied(source: ModelSource, cell: Cell, settings: Settings) -> Workload:
    origin = source.origin
    if isinstance(origin, Path):
        return Workload(source.name, origin, settings)
    if isinstance(origin, Download):
        supply = Supply(origin, origin.shown, origin.cached, partial(_blaming, source.node, origin.fetch))
        return Workload(source.name, Path(origin.shown), settings, supply=supply, exists=False)
    if isinstance(origin, HubFile):
        workload = from_hub(origin, Workload(source.name, Path(origin.name), settings))
    else:
        workload = exported_workload(origin, str(cell.backend), str(cell.precision), settings)
    assert workload.supply
    supply = replace(workload.supply, make=partial(_blaming, source.node, workload.supply.make))
    return replace(workload, name=source.name, supply=supply)


def _blaming(node: Node, make: Callable[[Say], Path], say: Say) -> Path:
    with node.blamed():
        return make(say)
