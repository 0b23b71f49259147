"""Asks a device what it is, before a run or a build that depends on its chip."""

from contextlib import closing

from device_agents.contract import DeviceInfo, DeviceSpec, Monitor
from orchestrator.plan import devices


def probe(spec: DeviceSpec) -> DeviceInfo:
    from device_agents.registry import open_agent

    with closing(open_agent(spec, Monitor())) as agent:
        return agent.probe()


def soc_of(name: str, inventory: devices.Inventory) -> str | None:
    """None for Device Farm, whose phone is not known until a job has one."""
    spec = devices.resolve(name, inventory)[0]
    return None if spec.scheme == "devicefarm" else probe(spec).soc
