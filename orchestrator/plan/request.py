"""A run as the user asked for it, on the command line or from Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.config.inventory import load_inventory
from orchestrator.plan.build import build_plan
from orchestrator.plan.devices import Inventory
from orchestrator.plan.model import Delivery, Plan
from orchestrator.plan.shards import Shard
from orchestrator.plan.targets import read_targets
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
        inventory = self.inventory  # a bad inventory should not wait for the exports
        if self.shard:
            workloads, upload = read_targets(self.targets, self._unsharded(), dry_run=dry_run)
            workloads = self._shard().select(workloads, inventory)
        else:
            workloads, upload = read_targets(self.targets, self.overrides, dry_run=dry_run)
        return workloads, replace(self.delivery, upload=self.delivery.upload or upload)

    def plan(self, command: Sequence[str]) -> Plan:
        workloads, delivery = self.workloads()
        plan = build_plan(workloads, self.inventory, command, delivery)
        if not self.shard:
            return plan
        everything, _ = read_targets(self.targets, self._unsharded(), dry_run=True)
        return replace(plan, shard=self._shard().describe(everything, self.inventory))

    def _shard(self) -> Shard:
        return Shard.parse(self.shard or "", self.overrides.get("devices", ()))

    def _unsharded(self) -> Mapping[str, Any]:
        """In a shard, `--device` picks among the suite's devices instead of replacing them."""
        return {key: value for key, value in self.overrides.items() if key != "devices"}
