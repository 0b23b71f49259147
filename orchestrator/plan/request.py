"""A run as the user asked for it, on the command line or from Python."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.catalogue.text import printable
from orchestrator.config.inventory import load_inventory
from orchestrator.plan.build import build_plan, check_before_supply
from orchestrator.plan.devices import Inventory
from orchestrator.plan.model import Delivery, Plan
from orchestrator.plan.shards import Shard
from orchestrator.plan.targets import Targets, read_targets
from orchestrator.plan.workload import Workload


@dataclass(frozen=True)
class Request:
    targets: Sequence[str]
    overrides: Mapping[str, Any]  # `Settings` fields, plus `devices` and `methods`
    inventory_path: Path | None = None
    delivery: Delivery = field(default_factory=Delivery)
    shard: str | None = None

    @cached_property
    def inventory(self) -> Inventory:
        return load_inventory(self.inventory_path)

    def workloads(self, *, dry_run: bool = False) -> tuple[list[Workload], Delivery]:
        """A dry run takes what the cache has, and exports and downloads nothing."""
        workloads = self._targets.workloads
        if self.shard:
            workloads = self._shard().select(workloads, self.inventory)
        return supplied(workloads, self.inventory, dry_run), replace(
            self.delivery, upload=self._targets.upload
        )

    def plan(self, command: Sequence[str]) -> Plan:
        workloads, delivery = self.workloads()
        plan = build_plan(workloads, self.inventory, command, delivery)
        if not self.shard:
            return plan
        return replace(plan, shard=self._shard().describe(self._targets.workloads, self.inventory))

    @cached_property
    def _targets(self) -> Targets:
        overrides = self._unsharded() if self.shard else self.overrides
        targets = read_targets(self.targets, overrides, self.inventory, self.delivery.upload)
        for note in targets.notes:
            _say(f"warning: {note}")
        return targets

    def _shard(self) -> Shard:
        return Shard.parse(self.shard or "", self.overrides.get("devices", ()))

    def _unsharded(self) -> Mapping[str, Any]:
        """In a shard, `--device` picks among the suite's devices instead of replacing them."""
        return {key: value for key, value in self.overrides.items() if key != "devices"}


def supplied(workloads: Sequence[Workload], inventory: Inventory, dry_run: bool = False) -> list[Workload]:
    """Exports and downloads what the cache lacks."""
    supplies = dict.fromkeys(workload.supply for workload in workloads if workload.supply)
    for supply in supplies:
        supply.check()
    paths = {supply: supply.cached() for supply in supplies}
    if not dry_run and not all(paths.values()):
        check_before_supply(workloads, inventory)
        paths = {supply: path or supply.make(_say) for supply, path in paths.items()}
    return [
        replace(one, path=path, exists=True) if one.supply and (path := paths[one.supply]) else one
        for one in workloads
    ]


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
