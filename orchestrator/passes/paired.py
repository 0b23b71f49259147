"""Times two cases against each other in fresh pairs of launches, until the verdict is decided.

The launches are stored as each side's timing pass.
"""

import os
from collections import defaultdict
from collections.abc import Sequence

from device_agents.contract import Json
from device_agents.state.topology import fastest_cpus
from orchestrator.backends import accelerators
from orchestrator.catalogue.metrics import INSTRUCTIONS
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.turns import Turns, first_side
from orchestrator.plan.model import Case
from orchestrator.readings.cores import Cores, cores_of
from orchestrator.readings.pairs import DESIGN_NOTE, PairedRatios
from orchestrator.readings.questions import Figures, questions
from orchestrator.readings.terms import LAST_COUNT_NOTE, LAST_LOOK_NOTE, Terms, fix_terms
from orchestrator.readings.trace import TURNS_PASS
from orchestrator.runfolder import Launch
from orchestrator.statistics.looks import FIRST_LOOK, sample
from orchestrator.statistics.rules import Question, is_decided
from orchestrator.statistics.summaries import median

DEFAULT_BUDGET_SECONDS = 15.0
# A pair measures for about as long as it takes to start, which is longer over a cable or a network.
HOST_PAIR_SECONDS = 0.1
REMOTE_PAIR_SECONDS = 0.4
# A change that the first pairs have not shown is small. Longer pairs then waste less time on starting.
SHORT_PAIRS, LONGER, FEWEST_LONG_PAIRS = 12, 3, 18
FEWEST_COUNTED_PAIRS = 4
FEWEST_TRACED_PAIRS, MOST_TRACED_PAIRS = 4, 8
USABLE_MEMORY = 0.8
PEAK_PER_FILE_BYTE = 2  # a backend repacks the weights while the originals are still loaded

_REHEARSAL = Turns(warmup=0, iterations=2, timed=1, untimed=0)


def collect(session: Session, base: Case, new: Case, figures: Figures | None = None) -> None:
    folder, settings = session.folder(new), new.settings
    terms = fix_terms(folder, session.run.plan.pair_count)
    budget = settings.time_budget or DEFAULT_BUDGET_SECONDS
    pair = _Pair(session, base, new, budget)
    pair.rehearse()
    # A search asks about one metric, and only the last step of a generation gives load and memory.
    watches = session.run.plan.bisect is None and new.step in (None, *new.steps[-1:])

    def decides(share: float) -> bool:
        asked = questions(pair.ratios(), new, terms, figures)
        return is_decided([one for one in asked if watches or one.role != "watched"], share)

    if settings.launches is None:
        # Only a budget that the user set can end a slow model's launches before they can decide anything.
        share = sample(pair.take, decides, budget, fewest=2 if settings.time_budget else 2 * FIRST_LOOK)
    else:
        share = 1.0
        for index in range(settings.launches):
            if pair.take(index) is None:
                break
    if not all(launch.ok for launch in pair.latest):
        return
    folder.add_note(LAST_LOOK_NOTE, {"share": share})
    if "counters" in settings.passes:
        left = budget - pair.spent if settings.launches is None else 0.0
        _count_instructions(session, (base.profiled, new.profiled), terms, left)
    if "trace" in settings.passes and (new.step == "decode" or not new.steps):
        pair.trace()


class _Pair:
    def __init__(self, session: Session, base: Case, new: Case, budget: float) -> None:
        self.obstacle: str | None = None  # why the sides cannot take turns
        self.latest: list[Launch] = []
        self.spent = 0.0  # seconds of the timed pairs
        self._budget = budget
        self._stretch = 1
        self._by_cores: dict[tuple[Cores, ...], PairedRatios] = defaultdict(PairedRatios)
        self._session = session
        self._cases = (base, new)
        self._settings = new.settings
        self._own: tuple[Json, Json] = ({}, {})  # each side's own job keys
        used = [{one.processor for one in accelerators(case.job.get("backends"))} for case in self._cases]
        self._shared = min(used[0] & used[1], default=None)

    def rehearse(self) -> None:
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
        folder.add_note(DESIGN_NOTE, {"obstacle": self.obstacle})
        if all(launch.ok for launch in launches):
            self._pin([launch.result for launch in launches])
        self.latest = launches

    def take(self, index: int) -> float | None:
        """Measures one more pair. Returns its seconds, or None if it failed."""
        if index == SHORT_PAIRS and self._settings.launches is None:
            fits = self.spent / index * LONGER * FEWEST_LONG_PAIRS <= self._budget
            self._stretch = LONGER if fits else 1
        self.latest = self._launch(index)
        if not all(launch.ok for launch in self.latest):
            return None
        results = [launch.result for launch in self.latest]
        self._by_cores[tuple(map(cores_of, results))].add(*results)
        both = [launch.outcome["seconds"] for launch in self.latest]
        seconds: float = sum(both) if self.obstacle else max(both)
        self.spent += seconds
        return seconds

    def ratios(self) -> PairedRatios:
        """Of the pairs that had the usual cores, since unlike pairs are not pooled."""
        return max(self._by_cores.items(), key=lambda item: (len(item[1]["latency"]), item[0]))[1]

    def _launch(self, index: int) -> list[Launch]:
        turns = self._turns(self.latest, self._stretch)
        spec = {"save_outputs": index == 0}
        if self.obstacle:
            return self._alternately(
                "timing", index, {**spec, "warmup": turns.warmup, "iterations": turns.iterations}
            )
        return self._together("timing", index, {**spec, **turns.job(self._settings.seed, index)})

    def trace(self) -> None:
        """Further pairs, traced, which show the layers that changed."""
        has_tracer = all(self._session.runner(case).tracer for case in self._cases)
        if not has_tracer or (self.obstacle and not self._shared):
            return
        settings, previous, spent = self._settings, self.latest, 0.0
        for index in range(
            min(max(settings.launches or MOST_TRACED_PAIRS, FEWEST_TRACED_PAIRS), MOST_TRACED_PAIRS)
        ):
            if self.obstacle:
                turns = self._turns(self.latest)
                spec: Json = {"pass": "trace", "warmup": turns.warmup, "iterations": turns.iterations}
                previous = self._alternately(TURNS_PASS, index, spec)
            else:
                spec = {**self._turns(previous).job(settings.seed, index), "traced": True}
                previous = self._together(TURNS_PASS, index, spec)
            spent += max(launch.outcome["seconds"] for launch in previous)
            if not all(launch.ok for launch in previous):
                return
            if index + 1 >= FEWEST_TRACED_PAIRS and spent >= self._budget:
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
            side: self._session.launch(self._request(side, name, index, {"pass": "timing", **spec}))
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
        if self._shared:
            return f"both use the {self._shared}, which one side's idle model may hold or keep awake"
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


def _count_instructions(session: Session, cases: tuple[Case, Case], terms: Terms, budget: float) -> None:
    from orchestrator.passes.counters import count_launch
    from orchestrator.readings.runner_counts import EXTRA_PASS, per_launch

    folders = [session.folder(case) for case in cases]
    taken = 0

    def take(index: int) -> float | None:
        nonlocal taken
        for case, folder in zip(cases, folders, strict=True):
            count_launch(session, case, index)
            if len(per_launch(folder)) <= index:
                return None
        taken = index + 1
        return float(sum(folder.launches(EXTRA_PASS)[index].outcome["seconds"] for folder in folders))

    def decides(share: float) -> bool:
        before, after = (per_launch(folder)[:taken] for folder in folders)  # a resumed run has later ones too
        ratios = [new / base for base, new in zip(before, after, strict=True) if base and new]
        threshold = terms.thresholds[INSTRUCTIONS.name].share_of(median(before))
        return not ratios or is_decided([Question(ratios, terms.alphas[INSTRUCTIONS.name], threshold)], share)

    share = sample(take, decides, budget, FEWEST_COUNTED_PAIRS, first_look=FEWEST_COUNTED_PAIRS)
    folders[1].add_note(LAST_COUNT_NOTE, {"share": share})
