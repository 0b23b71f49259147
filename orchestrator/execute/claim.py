"""Takes one free device of a pool, waiting for it where others hold them all."""

import getpass
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from device_agents.contract import Agent, DeviceInfo, DeviceSpec
from device_agents.errors import DeviceBusy, DeviceError, Problem
from device_agents.registry import open_agent
from orchestrator.execute.monitor import DeviceMonitor

POLL_SECONDS = 1.0


class Claims:
    """The devices that this run holds. Other runs are kept off by each device's own lease."""

    def __init__(self, run_id: str, wait_seconds: float) -> None:
        self._owner = f"{_user()}@{os.uname().nodename} (pid {os.getpid()}, run {run_id})"
        self._wait_seconds = wait_seconds
        self._lock = threading.Lock()
        self._held: dict[str, str] = {}
        self._open: set[Agent] = set()

    def cancel(self) -> None:
        with self._lock:
            agents = list(self._open)
        for agent in agents:
            threading.Thread(target=agent.cancel, daemon=True).start()

    @contextmanager
    def claim(
        self, pool: Sequence[DeviceSpec], monitor: DeviceMonitor
    ) -> Iterator[tuple[Agent, DeviceInfo, DeviceSpec]]:
        deadline = time.monotonic() + self._wait_seconds
        monitor.phase("connecting")
        while True:
            problems: list[Problem] = []
            for spec in pool:
                with ExitStack() as stack:
                    try:
                        agent, info = self._take(stack, spec, monitor)
                    except Problem as problem:
                        problems.append(problem)
                        continue
                    yield agent, info, spec
                    return
            busy = [problem for problem in problems if isinstance(problem, DeviceBusy)]
            if not busy:
                raise _joined(problems)
            if any(isinstance(problem, _HeldByThisRun) for problem in busy):
                deadline = time.monotonic() + self._wait_seconds
            elif time.monotonic() >= deadline:
                raise DeviceBusy(_joined(busy).message, "Try again later, or wait longer with --wait.")
            monitor.phase(f"waiting: {busy[0].message}")
            monitor.sleep(POLL_SECONDS)

    def _take(self, stack: ExitStack, spec: DeviceSpec, monitor: DeviceMonitor) -> tuple[Agent, DeviceInfo]:
        monitor.check_cancelled()
        agent = open_agent(spec, monitor)
        with self._lock:
            self._open.add(agent)
        stack.callback(self._forget, agent)
        # Unwound after the agent has closed, so the next name finds the device's lease free.
        released = stack.enter_context(ExitStack())
        stack.callback(agent.close)
        monitor.check_cancelled()  # a stop that came before the agent was listed has not reached it
        info = agent.probe()
        with self._lock:
            if holder := self._held.get(info.identity):
                raise _HeldByThisRun(f"this run is using the same device as {holder}")
            self._held[info.identity] = spec.name
        released.callback(self._held.pop, info.identity)
        agent.acquire(self._owner)
        return agent, info

    def _forget(self, agent: Agent) -> None:
        with self._lock:
            self._open.discard(agent)


class _HeldByThisRun(DeviceBusy):
    """Waiting for it does not count against --wait."""


def _joined(problems: Sequence[Problem]) -> Problem:
    if len(problems) == 1:
        return problems[0]
    return DeviceError("; ".join(problem.message for problem in problems), problems[0].remedy)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"
