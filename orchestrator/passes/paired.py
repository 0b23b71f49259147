"""Times two cases against each other in fresh pairs of launches, until the verdict is decided.

The launches are stored as each side's timing pass.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from device_agents.contract import Json
from device_agents.state.topology import fastest_cpus
from orchestrator.catalogue.figures import lookup
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.turns import Turns, first_side
from orchestrator.plan.model import Case
from orchestrator.readings.cores import Cores, cores_of
from orchestrator.readings.pairs import BY_SIZES, DESIGN_NOTE, PairedRatios
from orchestrator.readings.trace import TURNS_PASS
from orchestrator.runfolder import Launch
from orchestrator.statistics.betting import fewest_for_interval
from orchestrator.statistics.rules import alpha_each, is_decided

DEFAULT_BUDGET_SECONDS = 15.0
# A pair measures for about as long as it takes to start, which is longer over a cable or a network.
HOST_PAIR_SECONDS = 0.1
REMOTE_PAIR_SECONDS = 0.4
# A change that the first pairs have not shown is small. Longer pairs then waste less time on starting.
SHORT_PAIRS, LONGER, FEWEST_LONG_PAIRS = 12, 3, 18
COUNTED_PAIRS = 4
FEWEST_TRACED_PAIRS, MOST_TRACED_PAIRS = 4, 8
USABLE_MEMORY = 0.8
PEAK_PER_FILE_BYTE = 2  # a backend repacks the weights while the originals are still loaded

_LOOKS_PER_DOUBLING = 16  # each look reads every pair, and their time must not grow as its square
_REHEARSAL = Turns(warmup=0, iterations=2, timed=1, untimed=0)


def collect(session: Session, base: Case, new: Case) -> None:
    pair = _Pair(session, base, new)
    launches = pair.rehearse()
    settings, alpha = new.settings, alpha_each(session.run.plan.pair_count, new.family_size)
    # Only a budget that the user set can end a slow model's launches before they can decide anything.
    fewest = 2 if settings.time_budget else 2 * fewest_for_interval(alpha)
    by_cores: dict[tuple[Cores, ...], PairedRatios] = defaultdict(PairedRatios)  # unlike pairs are not pooled
    budget = settings.time_budget or DEFAULT_BUDGET_SECONDS
    by_sizes = bool(lookup(session.folder(new).note(DESIGN_NOTE), BY_SIZES))
    spent, stretch, next_look = 0.0, 1, 0
    for index in count():
        if index == SHORT_PAIRS and settings.launches is None:
            stretch = LONGER if spent / index * LONGER * FEWEST_LONG_PAIRS <= budget else 1
        launches = pair.launch(index, launches, stretch)
        if not all(launch.ok for launch in launches):
            return
        results = [launch.result for launch in launches]
        by_cores[tuple(map(cores_of, results))].add(*results)
        ratios = by_cores[max(by_cores, key=lambda cores: (len(by_cores[cores]["latency"]), cores))]
        seconds = [launch.outcome["seconds"] for launch in launches]
        spent += sum(seconds) if pair.obstacle else max(seconds)
        taken = index + 1
        if settings.launches is not None:
            if taken == settings.launches:
                break
        elif taken % 2 == 0:  # each side has led equally often
            if taken >= fewest and spent >= budget:
                break
            if taken >= next_look:
                next_look = taken + taken // _LOOKS_PER_DOUBLING
                if is_decided(ratios, alpha, ratios.thresholds(settings.threshold), by_sizes=by_sizes):
                    break
    if "counters" in settings.passes:
        _count_instructions(session, (base.profiled, new.profiled))
    if "trace" in settings.passes and (new.step == "decode" or not new.steps):
        pair.trace(launches)


class _Pair:
    def __init__(self, session: Session, base: Case, new: Case) -> None:
        self.obstacle: str | None = None  # why the sides cannot take turns
        self._session = session
        self._cases = (base, new)
        self._settings = new.settings
        self._own: tuple[Json, Json] = ({}, {})  # each side's own job keys

    def rehearse(self) -> list[Launch]:
        """Finds whether the sides can run at once, and on which cores. It gives no figure."""
        folder = self._session.folder(self._cases[1])
        note = folder.note(DESIGN_NOTE)
        self.obstacle = note["obstacle"] if note else self._foreseen_obstacle()
        launches: list[Launch] = []
        if not self.obstacle:
            launches = self._together("rehearsal", 0, _REHEARSAL.job(self._settings.seed, 0))
            self.obstacle = None if note else self._rehearsed_obstacle(launches)
        if self.obstacle:
            launches = self._alternately("solo_rehearsal", 0, {"warmup": 0, "iterations": 1})
        folder.add_note(DESIGN_NOTE, {"obstacle": self.obstacle, BY_SIZES: True})
        if all(launch.ok for launch in launches):
            self._pin([launch.result for launch in launches])
        return launches

    def launch(self, index: int, previous: Sequence[Launch], stretch: int) -> list[Launch]:
        turns = self._turns(previous, stretch)
        spec = {"save_outputs": index == 0}
        if self.obstacle:
            return self._alternately(
                "timing", index, {**spec, "warmup": turns.warmup, "iterations": turns.iterations}
            )
        return self._together("timing", index, {**spec, **turns.job(self._settings.seed, index)})

    def trace(self, previous: Sequence[Launch]) -> None:
        """Further pairs, traced, which show the layers that changed."""
        if self.obstacle or not all(self._session.runner(case).tracer for case in self._cases):
            return
        settings, spent = self._settings, 0.0
        for index in range(
            min(max(settings.launches or MOST_TRACED_PAIRS, FEWEST_TRACED_PAIRS), MOST_TRACED_PAIRS)
        ):
            spec = {**self._turns(previous).job(settings.seed, index), "traced": True}
            previous = self._together(TURNS_PASS, index, spec)
            spent += max(launch.outcome["seconds"] for launch in previous)
            if not all(launch.ok and launch.result.get("traced") for launch in previous):
                return
            if index + 1 >= FEWEST_TRACED_PAIRS and spent >= (settings.time_budget or DEFAULT_BUDGET_SECONDS):
                return

    def _turns(self, previous: Sequence[Launch], stretch: int = 1) -> Turns:
        seconds = HOST_PAIR_SECONDS if self._session.info.is_host else REMOTE_PAIR_SECONDS
        base_s, new_s = (min(one.result["latency_ns"]) / 1e9 if one.ok else seconds for one in previous)
        return Turns.fitting(seconds * stretch, (base_s, new_s), self._settings)

    def _together(self, name: str, index: int, spec: Json) -> list[Launch]:
        order = self._order(index)
        spec = {**spec, "meeting": os.urandom(12).hex()}
        requests = [self._request(side, name, index, {**spec, "side": side}) for side in order]
        launches = self._session.launch_together(requests)
        return [launches[order.index(side)] for side in (0, 1)]

    def _alternately(self, name: str, index: int, spec: Json) -> list[Launch]:
        launches = {
            side: self._session.launch(self._request(side, name, index, {**spec, "pass": "timing"}))
            for side in self._order(index)
        }
        return [launches[0], launches[1]]

    def _request(self, side: int, name: str, index: int, spec: Json) -> LaunchRequest:
        return LaunchRequest(self._cases[side], name, index, {**spec, **self._own[side]})

    def _order(self, index: int) -> tuple[int, int]:
        first = first_side(self._settings.seed, index)
        return first, 1 - first

    def _foreseen_obstacle(self) -> str | None:
        if not self._session.info.runs_together:
            return "the platform runs one process at a time"
        sizes = sum(file.size for case in self._cases for file in case.files.values())
        return self._lack_of_memory(sizes * PEAK_PER_FILE_BYTE)

    def _rehearsed_obstacle(self, launches: Sequence[Launch]) -> str | None:
        if any(launch.outcome["status"] == "out_of_memory" for launch in launches):
            return "the device ran out of memory with both loaded"
        if failed := [launch.outcome for launch in launches if not launch.ok]:
            # The side that only lost its partner has nothing to tell.
            cause = min(failed, key=lambda outcome: "other side" in outcome["error"])
            return f"they failed side by side ({cause['error']})"
        return self._lack_of_memory(sum(launch.result.get("peak_rss_bytes") or 0 for launch in launches))

    def _lack_of_memory(self, needed: int) -> str | None:
        available = self._session.info.available_memory_bytes
        if available is None or needed <= available * USABLE_MEMORY:
            return None
        return f"together they need about {needed / 1e6:.0f} MB, and {available / 1e6:.0f} MB is available"

    def _pin(self, results: Sequence[Json]) -> None:
        """Both sides get the same cores: the fastest of those allowed, one for each thread."""
        allowed = [cpu for cpu in self._session.info.cpus if cpu.index in (results[0].get("cpus") or ())]
        if not allowed or self._session.info.platform not in ("linux", "android"):
            return
        cpus = fastest_cpus(allowed, max(result["threads"] for result in results))
        for own, result in zip(self._own, results, strict=True):
            threads = result["threads"]
            if not self._settings.cpus:
                own.update(cpus=sorted(cpus), cpus_optional=True, threads=threads)
            if threads <= len(cpus):
                own["thread_cpus"] = cpus[:threads]


def _count_instructions(session: Session, cases: tuple[Case, Case]) -> None:
    from orchestrator.passes.counters import count_launch
    from orchestrator.readings.runner_counts import per_launch

    for index in range(COUNTED_PAIRS):
        for case in cases:
            count_launch(session, case, index)
            if not per_launch(session.folder(case)):
                return
