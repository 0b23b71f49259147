"""Picks the agent for a device's URL."""

from device_agents.contract import Agent, DeviceSpec, Monitor


def open_agent(spec: DeviceSpec, monitor: Monitor) -> Agent:
    if spec.scheme == "ios":
        from device_agents.ios import IosAgent

        return IosAgent(spec, monitor)
    from device_agents.shell import open_shell_agent

    return open_shell_agent(spec, monitor)
