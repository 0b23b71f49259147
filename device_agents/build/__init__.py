"""Finds or builds the runner that a device needs."""

from device_agents.build.resolve import check_request, diagnose, resolve_runner

__all__ = ["check_request", "diagnose", "resolve_runner"]
