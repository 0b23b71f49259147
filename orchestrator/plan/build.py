"""Expands workloads over methods and devices. Whatever is wrong with the input shows here."""

import hashlib
import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from device_agents.build import check_request
from device_agents.errors import UsageError
from orchestrator.catalogue.metrics import family_size
from orchestrator.catalogue.text import slug
from orchestrator.formats.language_model import LanguageModel
from orchestrator.plan import devices, provenance
from orchestrator.plan.generation import plan_generation
from orchestrator.plan.model import Case, Delivery, Pair, Plan
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.origin import origin_of
from orchestrator.plan.workload import Workload


def build_plan(
    workloads: Sequence[Workload],
    inventory: devices.Inventory,
    command: Sequence[str],
    delivery: Delivery,
    pairs: Sequence[tuple[Workload, Workload]] = (),
) -> Plan:
    """Each of `pairs` is a base and a new workload, timed against each other on the base's devices."""
    expander = Expander(inventory)
    for workload in workloads:
        expander.add(workload)
    paired = [pair for base, new in pairs for pair in expander.add_pair(base, new)]
    cases = tuple(expander.cases.values())
    if not cases:
        raise UsageError("There is nothing to measure", "Check the suite's models, devices and excludes.")
    names = dict.fromkeys(case.device for case in cases)
    run_id, created = new_run_id()
    return Plan(
        run_id=run_id,
        created=created,
        command=tuple(command),
        cases=cases,
        devices={name: devices.resolve(name, inventory) for name in names},
        pairs=tuple(paired),
        provenance=provenance.collect(),
        delivery=delivery,
    )


def check_before_supply(workloads: Sequence[Workload], inventory: devices.Inventory) -> None:
    """Finds the mistakes that need not wait for minutes of exports."""
    for runner in {(workload.settings.executorch, workload.settings.runner) for workload in workloads}:
        check_request(*runner)
    for name in devices.expand((name for workload in workloads for name in workload.devices), inventory):
        devices.resolve(name, inventory)


def new_run_id() -> tuple[str, str]:
    """An id that sorts by time, and that time in ISO 8601."""
    now = time.gmtime()
    run_id = f"{time.strftime('%Y%m%dT%H%M%SZ', now)}-{os.urandom(4).hex()}"
    return run_id, time.strftime("%Y-%m-%dT%H:%M:%SZ", now)


def case_id(model: str, method: str, device: str, variant: Mapping[str, str]) -> str:
    identity = json.dumps([model, method, device, sorted(variant.items())])
    return f"{slug(model)}-{slug(device, 24)}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


class Expander:
    def __init__(self, inventory: devices.Inventory) -> None:
        self.cases: dict[str, Case] = {}
        self._inventory = inventory
        self._read = cache(CheckedModel.read)
        self._check_runner = cache(check_request)

    def add(self, workload: Workload, most_context: int | None = None) -> list[Case]:
        settings = workload.settings
        self._check_runner(settings.executorch, settings.runner)
        if settings.runner:
            settings = replace(settings, runner=os.path.abspath(settings.runner))
        model = self._read(workload.path)
        added = []
        for method, generating in plan_generation(workload, model, most_context).items():
            settings = replace(settings, passes=generating.passes)
            model.check_runs(method, settings)
            attached = model.attach(method, settings)
            for device in devices.expand(workload.devices, self._inventory):
                case = Case(
                    id=case_id(workload.name, method, device, workload.variant),
                    model=workload.name,
                    method=method,
                    device=device,
                    settings=settings,
                    files={**model.files, **attached.files},
                    variant=dict(workload.variant),
                    job={
                        **generating.job,
                        **attached.job,
                        "operators": list(model.summary.operators),
                        "backends": list(model.summary.backends),
                    },
                    attachments={**attached.attachments, **generating.attachments},
                    language=generating.language,
                    cannot_generate=generating.obstacle,
                    budgets=dict(workload.budgets),
                    family_size=family_size(settings.passes),
                    origin=origin_of(workload),
                )
                if self.cases.setdefault(case.id, case) != case:
                    raise UsageError(
                        f"{case.label} is planned twice on {device}, with different settings",
                        "Give one of the two a name of its own in its suite.",
                    )
                added.append(case)
        return added

    def add_pair(self, base: Workload, new: Workload) -> list[Pair]:
        methods = tuple(self._read(base.path).select(base.methods))
        # Both sides must generate the same lengths, also where those are the defaults.
        found = (self._read(side.path).language for side in (base, new))
        context = min((one.context_tokens for one in found if isinstance(one, LanguageModel)), default=None)
        sides = [
            self.add(
                replace(side, methods=methods, devices=base.devices, variant={**side.variant, "side": name}),
                context,
            )
            for name, side in (("base", base), ("new", new))
        ]
        return [Pair(one.id, other.id) for one, other in zip(*sides, strict=True)]
