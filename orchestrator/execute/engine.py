"""Runs every device at once, and stops them all cleanly when the user or the host gives up."""

import math
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Literal

from device_agents.errors import Cancelled, Problem
from orchestrator.execute.claim import Claims
from orchestrator.execute.display import Display
from orchestrator.execute.gate import HostGate
from orchestrator.execute.interrupts import interrupts_reported
from orchestrator.execute.monitor import DeviceMonitor
from orchestrator.execute.runners import Runners
from orchestrator.execute.worker import Measurers, Unit, measure_device, tasks
from orchestrator.runfolder import RunFolder

REDRAW_SECONDS = 0.25
WAKE_SECONDS = 0.5
STOP_SECONDS = 60.0


def execute(run: RunFolder, measurers: Measurers, wait_seconds: float, display: Display) -> bool:
    """Measures what the run folder lacks. Returns false if the user interrupted it."""
    return _Engine(run, measurers, wait_seconds, display).run()


def pending_units(run: RunFolder) -> dict[str, list[Unit]]:
    by_device: dict[str, list[Unit]] = {}
    for unit in run.plan.units:
        if not all(run.of(case).done for case in unit):
            by_device.setdefault(unit[0].device, []).append(unit)
    return by_device


class _Engine:
    def __init__(self, run: RunFolder, measurers: Measurers, wait_seconds: float, display: Display) -> None:
        self._run = run
        self._measurers = measurers
        self._display = display
        self._claims = Claims(run.plan.run_id, wait_seconds)
        self._runners = Runners()
        self._gate = HostGate()
        self._stop = threading.Event()
        self._monitors: list[DeviceMonitor] = []
        self._working = 0
        self._news: SimpleQueue[Literal["finished", "interrupted"]] = SimpleQueue()
        self._over = threading.Event()
        self._host_error: OSError | None = None

    def run(self) -> bool:
        self._display.open()
        with interrupts_reported(lambda: self._news.put("interrupted")):
            try:
                for name, units in pending_units(self._run).items():
                    self._start(name, units)
                if self._display.redraws:
                    threading.Thread(target=self._redraw, daemon=True).start()
                if not (completed := self._wait(math.inf)):
                    self._cancel()
                    self._display.close()
                    self._display.say(
                        "Stopping, and releasing the devices. Interrupt again to leave at once."
                    )
                    if not self._wait(time.monotonic() + STOP_SECONDS):
                        raise KeyboardInterrupt
            finally:
                self._over.set()
                self._display.close()
        if not self._news.empty() and not self._working:
            return False  # it came just as the last device finished
        if completed and self._host_error:
            raise self._host_error
        return completed

    def _start(self, name: str, units: Sequence[Unit]) -> None:
        steps = sum(len(tasks(unit)) for unit in units)
        monitor = DeviceMonitor(name, steps, self._gate, self._stop, self._display.announce)
        self._monitors.append(monitor)
        self._working += 1
        threading.Thread(target=self._work, args=(units, monitor), daemon=True).start()

    def _wait(self, deadline: float) -> bool:
        """Until every device has finished, or the deadline. Returns false at an interrupt."""
        while self._working and time.monotonic() < deadline:
            # A signal that another thread received runs its handler only once this one wakes.
            with suppress(Empty):
                if self._news.get(timeout=WAKE_SECONDS) == "interrupted":
                    return False
                self._working -= 1
        return True

    def _redraw(self) -> None:
        """In a thread of its own, since it waits for as long as a measurement on the host lasts."""
        while not self._over.is_set():
            with self._gate.enter(exclusive=False, brief=True):
                self._display.redraw(self._monitors)
            self._over.wait(REDRAW_SECONDS)

    def _cancel(self) -> None:
        self._stop.set()
        self._claims.cancel()

    def _work(self, units: Sequence[Unit], monitor: DeviceMonitor) -> None:
        try:
            if fault := self._measure(units, monitor):
                monitor.phase(f"failed: {fault}")
                run = RunFolder.open(self._run.path)  # a farm rewrites its cases once it has chosen phones
                for unit in pending_units(run).get(monitor.name, ()):
                    for case in unit:
                        run.of(case).add_fault(fault)
            else:
                monitor.phase("done")
        except Cancelled:
            pass
        except OSError as error:
            # Agents turn their links' errors into Problems, so this is the host's own disk.
            self._host_error = error
            self._cancel()
        finally:
            self._news.put("finished")

    def _measure(self, units: Sequence[Unit], monitor: DeviceMonitor) -> str | None:
        """Returns why the device was lost, if it was."""
        try:
            if self._run.plan.devices[monitor.name][0].scheme == "devicefarm":
                self._measurers.on_farm(self._run, self._runners, monitor)
            else:
                measure_device(self._run, units, self._measurers, self._claims, self._runners, monitor)
        except Problem as problem:
            monitor.check_cancelled()
            return str(problem)
        except (Cancelled, OSError):
            raise
        except Exception as error:
            monitor.check_cancelled()
            traceback.print_exc()
            return f"Internal error: {error!r}. Please report it."
        return None
