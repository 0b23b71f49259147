"""Which project and which phones a `devicefarm://` device means."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

from device_agents.contract import DeviceSpec, Json
from device_agents.devicefarm.service import DeviceFarm, Forbidden
from device_agents.errors import DeviceError

PROJECT_VARIABLE = "ORCHESTRATE_DEVICEFARM_PROJECT"
_PRIVATE_POOL = re.compile(r"(arn:aws:devicefarm:[^:]+:\d+):devicepool:([^/]+)/.+")


@dataclass(frozen=True)
class Target:
    project: str
    platform: Literal["android", "ios"]
    selection: Json  # the arguments of `schedule_run` that choose the phones
    execution_role: str | None

    @classmethod
    def resolve(cls, farm: DeviceFarm, spec: DeviceSpec) -> "Target":
        options = spec.options
        pool = unquote(spec.url.partition("://")[2]) or options.get("pool")
        platform: Literal["android", "ios"] = "ios" if options.get("platform") == "ios" else "android"
        project = _project(farm, options.get("project") or os.environ.get(PROJECT_VARIABLE), pool)
        if options.get("filters"):
            filters = [_filter("PLATFORM", "EQUALS", [platform.upper()])]
            filters += [_filter(**given) for given in options["filters"]]
            selection = _by_filters(filters, options.get("max_devices", 1))
        elif pool:
            pools = farm.listing("list_device_pools", "devicePools", arn=project)
            selection = {"devicePoolArn": _arn_of("device pool", pool, pools)}
        else:
            raise DeviceError(
                f"{spec.name} names no phones", "Write devicefarm://POOL, or give `pool` or `filters`."
            )
        return cls(project, platform, selection, options.get("execution_role"))

    def on_one_platform(self, farm: DeviceFarm, warn: Callable[[str], None]) -> Json:
        """`selection`, without a pool's phones of the other platform, each of which would be paid for."""
        pool = self.selection.get("devicePoolArn")
        if pool is None:
            return self.selection
        try:
            answer = farm.call(
                "get_device_pool_compatibility", devicePoolArn=pool, testType="APPIUM_WEB_NODE"
            )
        except Forbidden:
            warn("cannot check the pool's platform: allow devicefarm:GetDevicePoolCompatibility")
            return self.selection
        phones = [entry["device"] for entry in answer.get("compatibleDevices", ())]
        ours = [phone["arn"] for phone in phones if phone["platform"] == self.platform.upper()]
        if not ours:
            raise DeviceError(
                f"The pool has no {self.platform} phone that can be used",
                "Choose another pool, or set `platform` in the inventory. No device minutes were spent.",
            )
        if len(ours) == len(phones):
            return self.selection
        pools = farm.listing("list_device_pools", "devicePools", arn=self.project)
        limit = next((each.get("maxDevices") for each in pools if each["arn"] == pool), None)
        return _by_filters([_filter("ARN", "IN", ours)], min(len(ours), limit or len(ours)))


def one_model(device_arn: str) -> Json:
    return _by_filters([_filter("ARN", "IN", [device_arn])], 1)


def _by_filters(filters: list[Json], most: int) -> Json:
    return {"deviceSelectionConfiguration": {"filters": filters, "maxDevices": most}}


def _filter(attribute: str, operator: str, values: Iterable[str]) -> Json:
    return {"attribute": attribute, "operator": operator, "values": list(values)}


def _project(farm: DeviceFarm, named: str | None, pool: str | None) -> str:
    if named:
        return _arn_of("project", named, farm.listing("list_projects", "projects"))
    if private := _PRIVATE_POOL.fullmatch(pool or ""):
        return f"{private[1]}:project:{private[2]}"
    projects = list(farm.listing("list_projects", "projects"))
    if len(projects) != 1:
        raise DeviceError(
            f"The account has {len(projects)} Device Farm projects, and none is named",
            f"Give `project` in the inventory, or set {PROJECT_VARIABLE}. {_listing(projects)}",
        )
    return str(projects[0]["arn"])


def _arn_of(kind: str, name: str, known: Iterable[Json]) -> str:
    if name.startswith("arn:"):
        return name
    candidates = list(known)
    matches = [item["arn"] for item in candidates if item["name"].casefold() == name.casefold()]
    if len(matches) != 1:
        amount = "more than one" if matches else "no"
        raise DeviceError(
            f"Device Farm has {amount} {kind} named {name!r}",
            f"Give a name or an ARN. {_listing(candidates)}",
        )
    return str(matches[0])


def _listing(items: list[Json]) -> str:
    return f"It has: {', '.join(sorted(item['name'] for item in items)) or 'none'}."
