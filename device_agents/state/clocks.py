"""Steadier clocks on request: Android's fixed-performance mode, else the `performance` governor."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from device_agents.contract import DeviceInfo, Json, Shell
from device_agents.state.linux import POLICIES

_FIXED_PERFORMANCE = "cmd power set-fixed-performance-mode-enabled"


@dataclass(frozen=True)
class _Method:
    name: str
    apply: str
    restore: str


class StableClocks:
    """The agent restores each change on release, or on the next run after a crash."""

    def __init__(self, shell: Shell | None, info: DeviceInfo, root: str = "") -> None:
        self._shell = shell
        self._info = info
        self._root = root
        self._held: _Method | None = None
        self.status: Json | None = None  # while asked for: the `method` in force, or the `reason` for none

    def hold(self, governors: Mapping[str, str]) -> None:
        """`governors` are the present ones, by policy."""
        reason = "the device offers no control of its clocks"
        for method in self._methods(governors):
            assert self._shell is not None
            done = self._shell.change(method.name, method.apply, method.restore)
            # Both are silent on success, and an old `cmd` reports an unknown command with status 0.
            complaint = (done.stderr + done.stdout).strip()
            if done.status == 0 and not complaint:
                self._held, self.status = method, {"method": method.name, "reason": None}
                return
            self._shell.run(method.restore)
            reason = f"{method.name}: {complaint.splitlines()[0] if complaint else 'refused'}"
        self.status = {"method": None, "reason": reason}

    def release(self) -> None:
        if self._shell and self._held:
            self._shell.run(self._held.restore)
        self._held, self.status = None, None

    def _methods(self, governors: Mapping[str, str]) -> list[_Method]:
        methods = []
        if self._shell and self._info.platform == "android":
            methods.append(
                _Method("fixed-performance", f"{_FIXED_PERFORMANCE} true", f"{_FIXED_PERFORMANCE} false")
            )
        if self._shell and governors:
            apply = " && ".join(self._set(policy, "performance") for policy in governors)
            restore = "; ".join(self._set(policy, governor) for policy, governor in governors.items())
            methods.append(_Method("governor", apply, restore))
        return methods

    def _set(self, policy: str, governor: str) -> str:
        path = f"{self._root}{POLICIES}/{policy}/scaling_governor"
        return f"echo {shlex.quote(governor)} > {shlex.quote(path)}"
