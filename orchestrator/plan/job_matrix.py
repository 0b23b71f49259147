"""A suite's devices, dealt out over the jobs of a GitHub Actions matrix."""

import math
from collections.abc import Sequence

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.plan.devices import Inventory, configured, expand
from orchestrator.plan.workload import Workload

MOST_JOBS = 256  # GitHub's limit for one matrix
HOSTED_RUNNER = "ubuntu-latest"
LAB_RUNNER = "self-hosted"


def job_matrix(workloads: Sequence[Workload], inventory: Inventory, by_host: bool) -> Json:
    names = expand((name for workload in workloads for name in workload.devices), inventory)
    if not names:
        raise UsageError("The suite has nothing to measure", "Check its models, devices and excludes.")
    hosts: dict[str, list[str]] = {}
    for name in names:
        hosts.setdefault(_host_of(name, inventory), []).append(name)
    if len(hosts) > MOST_JOBS:
        raise UsageError(
            f"The suite spans {len(hosts)} host labels, and a matrix holds {MOST_JOBS} jobs",
            "Split the suite, or let hosts share labels.",
        )
    # Past GitHub's limit a job takes several of a host's devices, which it runs at once anyway.
    size = len(names) if by_host else 1
    while sum(math.ceil(len(devices) / size) for devices in hosts.values()) > MOST_JOBS:
        size += 1
    jobs = [
        (host, devices[start : start + size])
        for host, devices in hosts.items()
        for start in range(0, len(devices), size)
    ]
    return {
        "include": [
            {
                "name": host if by_host else ", ".join(devices),
                "host": host,
                "devices": "\n".join(devices),
                "shard": f"{number}/{len(jobs)}",
            }
            for number, (host, devices) in enumerate(jobs, start=1)
        ]
    }


def _host_of(name: str, inventory: Inventory) -> str:
    pool = configured(name, inventory)
    labels = {
        spec.options.get("host") or (HOSTED_RUNNER if spec.scheme in ("local", "devicefarm") else LAB_RUNNER)
        for spec in pool
    }
    if len(labels) > 1:
        raise UsageError(
            f"The devices tagged {name!r} are on different hosts ({', '.join(sorted(labels))})",
            f"A job runs on one host: use all:{name}, or give each host's devices a tag of their own.",
        )
    return labels.pop() if labels else LAB_RUNNER
