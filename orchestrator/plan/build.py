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
from orchestrator.catalogue.settings import Settings
from orchestrator.catalogue.text import slug
from orchestrator.formats.language_model import LanguageModel
from orchestrator.plan import devices, provenance
from orchestrator.plan.budgets import limits_by_method
from orchestrator.plan.evidence import check_checkable
from orchestrator.plan.generate import plan_generation, room_for_text
from orchestrator.plan.model import Case, Delivery, Pair, Plan
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.origin import origin_of
from orchestrator.plan.quality import against_base, check_measurable, check_samples, plan_quality
from orchestrator.plan.workload import Workload
from orchestrator.tensors.attach import Attached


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
    if not expander.cases:
        raise UsageError("There is nothing to measure", "Check the suite's models, devices and excludes.")
    return expander.plan(command, delivery, paired)


def check_before_supply(workloads: Sequence[Workload], inventory: devices.Inventory) -> None:
    """Finds the mistakes that need not wait for minutes of exports."""
    check_samples(workloads)
    for runner in {(workload.settings.executorch, workload.settings.runner) for workload in workloads}:
        check_request(*runner)
    for name in devices.expand((name for workload in workloads for name in workload.devices), inventory):
        devices.resolve(name, inventory)


def check_launches(settings: Settings) -> None:
    if settings.launches == 1:
        raise UsageError("One pair of launches gives no verdict", "Ask for --launches 2 or more.")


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

    def add(self, workload: Workload) -> list[Case]:
        return list(map(self.keep, self.cases_of(workload)))

    def add_pair(self, base: Workload, new: Workload) -> list[Pair]:
        return [self.keep_pair(*sides) for sides in self.sides_of(base, new)]

    def keep(self, case: Case) -> Case:
        if self.cases.setdefault(case.id, case) != case:
            raise UsageError(
                f"{case.label} is planned twice on {case.device}, with different settings",
                "Give one of the two a name of its own in its suite.",
            )
        return case

    def keep_pair(self, base: Case, new: Case) -> Pair:
        check_launches(new.settings)
        return Pair(self.keep(base).id, self.keep(new).id)

    def plan(self, command: Sequence[str], delivery: Delivery, pairs: Sequence[Pair]) -> Plan:
        check_checkable(list(self.cases.values()), pairs)
        for case in self.cases.values():
            check_measurable(case)
        names = dict.fromkeys(case.device for case in self.cases.values())
        run_id, created = new_run_id()
        return Plan(
            run_id=run_id,
            created=created,
            command=tuple(command),
            cases=tuple(self.cases.values()),
            devices={name: devices.resolve(name, self._inventory) for name in names},
            pairs=tuple(pairs),
            provenance=provenance.collect(),
            delivery=delivery,
        )

    def methods_of(self, workload: Workload) -> tuple[str, ...]:
        return tuple(self._read(workload.path).select(workload.methods))

    def cases_of(self, workload: Workload, most_context: int | None = None) -> list[Case]:
        settings = workload.settings
        self._check_runner(settings.executorch, settings.runner)
        if settings.runner:
            settings = replace(settings, runner=os.path.abspath(settings.runner))
        model = self._read(workload.path)
        added = []
        methods, sampled = plan_quality(workload, model, plan_generation(workload, model, most_context))
        limits = limits_by_method(workload, model, methods)
        for method, generating in methods.items():
            settings = replace(settings, passes=generating.passes)
            model.check_runs(method, settings)
            attached = model.attach(method, settings)
            samples = sampled.get(method, Attached())
            is_unsized = "inputs" not in attached.job and (
                not generating.language or "timing" in settings.passes
            )
            for device in devices.expand(workload.devices, self._inventory):
                case = Case(
                    id=case_id(workload.name, method, device, workload.variant),
                    model=workload.name,
                    method=method,
                    device=device,
                    settings=settings,
                    files={**model.files, **attached.files, **samples.files},
                    variant=dict(workload.variant),
                    job={
                        **generating.job,
                        **attached.job,
                        **samples.job,
                        "operators": list(model.summary.operators),
                        "backends": list(model.summary.backends),
                    },
                    attachments={**attached.attachments, **generating.attachments, **samples.attachments},
                    language=generating.language,
                    cannot_generate=generating.obstacle,
                    budgets=limits[method],
                    family_size=family_size(settings.passes),
                    origin=origin_of(workload),
                    at_bounds=model.largest_shapes(method) if is_unsized else None,
                )
                added.append(case)
        return added

    def sides_of(self, base: Workload, new: Workload) -> list[tuple[Case, Case]]:
        """Budgets hold for the new side alone."""
        own = base.methods != new.methods  # such as an adapter against its base model
        context = room_for_text([(side, self._read(side.path)) for side in (base, new)])
        sides = []
        for name, side in (("base", replace(base, rules=())), ("new", new)):
            methods = self._one_method(side) if own else self.methods_of(base)
            side = replace(
                side, methods=methods, devices=base.devices, variant={**side.variant, "side": name}
            )
            sides.append(self.cases_of(side, context))
        if not own and [case.method for case in sides[0]] != [case.method for case in sides[1]]:
            raise UsageError(
                f"{base.name} and {new.name} have unlike methods to measure", "Choose one with --method."
            )
        return [against_base(*pair) for pair in zip(*sides, strict=True)]

    def _one_method(self, side: Workload) -> tuple[str, ...]:
        """Of a side that the user left alone, it is the one that generates."""
        if not side.methods and isinstance(found := self._read(side.path).language, LanguageModel):
            return (found.decode.name,)
        if len(chosen := self.methods_of(side)) > 1:
            raise UsageError(
                f"A side has one method, and {side.name} has {', '.join(chosen)}",
                "Name one with each of --base-method and --new-method.",
            )
        return chosen
