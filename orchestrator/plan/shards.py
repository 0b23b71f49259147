"""A suite split by device over the jobs of a CI matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.plan.devices import Inventory, expand
from orchestrator.plan.workload import Workload


@dataclass(frozen=True)
class Shard:
    index: int
    count: int
    devices: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, devices: Sequence[str]) -> "Shard":
        found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]) or not devices:
            raise UsageError(
                f"--shard takes I/N with I from 1 to N, and needs --device; it got {text!r}",
                "Pass `shard` and `devices` from one entry of `orchestrate matrix`.",
            )
        return cls(int(found[1]), int(found[2]), tuple(devices))

    def select(self, workloads: Sequence[Workload], inventory: Inventory) -> list[Workload]:
        selected = []
        for workload in workloads:
            if own := tuple(name for name in expand(workload.devices, inventory) if name in self.devices):
                selected.append(replace(workload, devices=own))
        if unused := set(self.devices) - {name for workload in selected for name in workload.devices}:
            raise UsageError(
                f"The suite runs nothing on {min(unused)!r}",
                "Give the shard the same suite and inventory as `orchestrate matrix`.",
            )
        return selected

    def describe(self, workloads: Sequence[Workload], inventory: Inventory) -> Json:
        """Each shard lists the others' work, so that a merge can name what never arrived."""
        elsewhere = [
            {"model": workload.name, "variant": dict(workload.variant), "device": name}
            for workload in workloads
            for name in expand(workload.devices, inventory)
            if name not in self.devices
        ]
        return {"index": self.index, "count": self.count, "elsewhere": elsewhere}
