"""A run as the user asked for it, on the command line or from Python."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from orchestrator.catalogue.text import printable
from orchestrator.config.inventory import load_inventory
from orchestrator.export.request import ExportRequest
from orchestrator.plan.budgets import check_passes, idle_rules, selects_nothing
from orchestrator.plan.build import build_plan, check_before_supply
from orchestrator.plan.chips import with_chips
from orchestrator.plan.devices import Inventory
from orchestrator.plan.model import Delivery, Plan
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.shards import Shard
from orchestrator.plan.targets import Targets, read_targets
from orchestrator.plan.workload import Supply, Workload
from orchestrator.storage.location import Location


@dataclass(frozen=True)
class Request:
    targets: Sequence[str]
    overrides: Mapping[str, Any]  # `Settings` fields, plus a suite's axes and `budgets`
    inventory_path: Path | None = None
    delivery: Delivery = field(default_factory=Delivery)
    shard: str | None = None

    @cached_property
    def inventory(self) -> Inventory:
        return load_inventory(self.inventory_path)

    def workloads(self, *, dry_run: bool = False) -> tuple[list[Workload], Delivery]:
        """A dry run takes what the cache has, and exports and downloads nothing."""
        if self.delivery.upload is not None:
            Location.parse(self.delivery.upload)
        addresses = (suite.upload_address() for suite in self.asked.suites)
        upload = self.delivery.upload or next(filter(None, addresses), None)
        return self.ready(dry_run), replace(self.delivery, upload=upload)

    def ready(self, dry_run: bool = False) -> list[Workload]:
        workloads = self.asked.workloads
        if self.shard:
            workloads = self._shard().select(workloads, self.inventory)
        if not dry_run and any(workload.supply for workload in workloads):
            self._budgets_left_out(workloads)  # some mistakes need not wait for minutes of exports
        workloads = supplied(workloads, self.inventory, dry_run, self.force)
        for note in self._budgets_left_out(workloads):
            _say(f"note: {note}")
        return workloads

    @property
    def force(self) -> bool:
        return bool(self.overrides.get("force"))

    def plan(self, command: Sequence[str]) -> Plan:
        workloads, delivery = self.workloads()
        plan = build_plan(workloads, self.inventory, command, delivery)
        if not self.shard:
            return plan
        return replace(plan, shard=self._shard().describe(self.asked.workloads, self.inventory))

    @cached_property
    def asked(self) -> Targets:
        overrides = self._unsharded() if self.shard else self.overrides
        targets = read_targets(self.targets, overrides, self.inventory)
        for note in targets.notes:
            _say(f"warning: {note}")
        return targets

    def _budgets_left_out(self, workloads: Sequence[Workload]) -> list[str]:
        """Those that flags keep out of this run. One that the whole suite has no case for is an error."""
        check_passes(workloads)
        notes, read = [], cache(CheckedModel.read)
        for suite in self.asked.suites:
            from orchestrator.plan.matrix import unnarrowed

            idle = idle_rules(suite.budgets(), workloads, read)
            if idle and self.shard:
                idle = idle_rules(idle, at_hand(self.asked.workloads, workloads), read)
            if idle:
                flags = self._unsharded() if self.shard else self.overrides
                whole = at_hand(unnarrowed(suite, flags, self.inventory), workloads)
                for rule in idle_rules(idle, whole, read):
                    raise selects_nothing(rule, [*workloads, *whole], read)
            left_out = "the flags leave out all that this budget selects"
            notes += [rule.node.error(left_out).message for rule in idle]
        return notes

    def _shard(self) -> Shard:
        return Shard.parse(self.shard or "", self.overrides.get("devices", ()))

    def _unsharded(self) -> Mapping[str, Any]:
        """In a shard, `--device` picks among the suite's devices instead of replacing them."""
        return {key: value for key, value in self.overrides.items() if key != "devices"}


def supplied(
    workloads: Sequence[Workload], inventory: Inventory, dry_run: bool = False, force: bool = False
) -> list[Workload]:
    """Exports and downloads what the cache lacks. With `force`, it exports all again."""
    workloads = with_chips(workloads, inventory, dry_run)
    supplies = dict.fromkeys(workload.supply for workload in workloads if workload.supply)
    for supply in supplies:
        supply.check()
    paths = {
        one: None if force and isinstance(one.identity, ExportRequest) else one.cached() for one in supplies
    }
    if not dry_run and not all(paths.values()):
        check_before_supply(workloads, inventory)
        from orchestrator.export.side_by_side import side_by_side

        missing = [supply for supply, path in paths.items() if not path]
        exports = [supply for supply in missing if isinstance(supply.identity, ExportRequest)]
        paths |= {supply: supply.make(_say) for supply in missing if supply not in exports}
        paths |= zip(exports, side_by_side([partial(supply.make, _say) for supply in exports]), strict=True)
    return _at(workloads, paths)


def at_hand(workloads: Sequence[Workload], ready: Sequence[Workload]) -> list[Workload]:
    """With the files that were exported or downloaded for `ready`."""
    return _at(workloads, {one.supply: one.path for one in ready if one.supply and one.exists})


def _at(workloads: Sequence[Workload], paths: Mapping[Supply, Path | None]) -> list[Workload]:
    return [
        replace(one, path=path, exists=True) if one.supply and (path := paths.get(one.supply)) else one
        for one in workloads
    ]


def _say(text: str) -> None:
    print(f"{printable(text)}\n", end="", file=sys.stderr, flush=True)  # in one piece, from any thread
