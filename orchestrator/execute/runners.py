"""Finds or builds each runner once, however many devices want it."""

import threading

from device_agents.build import resolve_runner
from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo, Monitor
from device_agents.errors import Problem
from orchestrator.catalogue.settings import Settings


class Runners:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._found: dict[tuple[object, ...], RunnerBundle | Problem] = {}

    def get(self, info: DeviceInfo, settings: Settings, monitor: Monitor) -> RunnerBundle:
        kind = (info.platform, info.arch, info.is_host, info.simulated, info.page_size, info.soc)
        key = (*kind, settings.executorch, settings.runner)
        if key not in self._found:
            with monitor.host_work(), self._lock:
                if key not in self._found:
                    try:
                        self._found[key] = resolve_runner(info, settings.executorch, settings.runner, monitor)
                    except Problem as problem:
                        monitor.check_cancelled()  # a tool that Ctrl-C killed did not fail
                        self._found[key] = problem
        found = self._found[key]
        if isinstance(found, Problem):
            raise found
        return found
