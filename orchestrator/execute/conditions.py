"""The conditions of each launch: its cores, steady clocks, a device that is cool and awake, and readings."""

import time

from device_agents.contract import DeviceInfo, Json, Shell
from device_agents.errors import TransportError
from device_agents.state.clocks import StableClocks
from device_agents.state.heat import too_hot
from device_agents.state.reader import StateReader
from device_agents.state.topology import choose_cpus
from device_agents.state.wakefulness import Wakefulness
from orchestrator.catalogue.settings import Settings
from orchestrator.execute.monitor import DeviceMonitor

_FRESH_S = 0.5
_POLL_S = 2.0
_COOL_MARGIN_C = 3.0


class Conditions:
    def __init__(self, shell: Shell | None, info: DeviceInfo, monitor: DeviceMonitor, root: str = "") -> None:
        self._info = info
        self._monitor = monitor
        self._reader = StateReader(shell, info, root)
        self._clocks = StableClocks(shell, info, root)
        self._wakefulness = Wakefulness(shell) if shell and info.platform == "android" else None
        self._latest: Json | None = None
        self._stays_hot = False

    def cpus(self, settings: Settings) -> list[int] | None:
        return choose_cpus(settings.cpus, self._info) if settings.cpus else None

    def before_launch(self, settings: Settings) -> Json:
        state = self._latest
        if state is None or not 0 <= time.time() - state["time"] < _FRESH_S:
            state = self._reader.read()
        if settings.stable_clocks != (self._clocks.status is not None):
            if settings.stable_clocks:
                self._clocks.hold(state.get("governors", {}))
            else:
                self._clocks.release()
            state = self._reader.read()
        state = self._cool_down(state, settings.cooldown)
        if self._wakefulness and self._wakefulness.keep(state):
            state = {**state, **self._reader.read()}
        measures = {
            "stable_clocks": self._clocks.status,
            "kept_awake": self._wakefulness and self._wakefulness.status,
        }
        taken = {name: status for name, status in measures.items() if status}
        return {**state, **taken} if taken else state

    def after_launch(self) -> Json:
        try:
            self._latest = self._reader.read()
        except TransportError:
            # The launch is already on the host, and is worth more than this reading.
            self._latest = None
        return self._latest or {"time": time.time()}

    def _cool_down(self, state: Json, limit_s: float) -> Json:
        evidence = too_hot(state)
        if evidence is None:
            self._stays_hot = False
        # A device that did not cool in one whole wait would cost that wait again at every launch.
        if evidence is None or self._stays_hot or limit_s <= 0:
            return state
        start = time.monotonic()
        while evidence and (left_s := start + limit_s - time.monotonic()) > 0:
            self._monitor.phase(f"cooling down: {evidence}")
            self._monitor.sleep(min(_POLL_S, left_s))
            state = self._reader.read()
            evidence = too_hot(state, _COOL_MARGIN_C)
        self._stays_hot = too_hot(state) is not None
        return {**state, "cooldown": {"seconds": time.monotonic() - start, "timed_out": self._stays_hot}}
