"""iPhones, iPads and simulators. They have no shell, so an app serves the jobs."""

from device_agents.ios.agent import IosAgent
from device_agents.ios.discovery import diagnose, discover

__all__ = ["IosAgent", "diagnose", "discover"]
