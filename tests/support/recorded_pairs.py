"""Comparisons on pairs of launches that were really recorded, drawn at random. The rules are the product's.

ci/bench/verdicts_record.py makes the recordings. Each is centred, so that its true change is known.
"""

import json
import math
import random
from functools import cache
from pathlib import Path
from typing import NamedTuple

from orchestrator.passes.paired import DEFAULT_BUDGET_SECONDS, SHORT_PAIRS
from orchestrator.readings.pairs import MEAN_LATENCY, PairedRatios
from orchestrator.readings.questions import questions
from orchestrator.readings.terms import Terms
from orchestrator.statistics.intervals import trimmed_mean
from orchestrator.statistics.looks import FIRST_LOOK, sample
from orchestrator.statistics.rules import CHANGED, is_decided, paired_estimate
from tests.support.synthetic_launches import case

RECORDINGS = Path(__file__).with_suffix(".jsonl")
SERIES = ("latency", MEAN_LATENCY, "load", "peak_memory")


class Trial(NamedTuple):
    verdicts: list  # in the order of SERIES
    interval: tuple  # of latency
    seconds: float

    @property
    def is_safe(self):
        latency, mean, *guards = self.verdicts
        return mean != "slower" and {latency, *guards} <= {"same", "faster"}

    @property
    def shows_a_change(self):
        latency, _, *guards = self.verdicts
        return any(verdict in CHANGED for verdict in (latency, *guards))


@cache
def recordings(load, threads):
    found = map(json.loads, RECORDINGS.read_text().splitlines())
    return [_centred(one) for one in found if (one["neighbours"], one["threads"]) == (load, threads)]


def _centred(recording):
    """The short pairs and the long ones are drawn apart, so each kind has its own centre."""

    def about_zero(ratios):
        logs = [math.log(ratio) for ratio in ratios]
        centre = trimmed_mean(logs, 0.05)[0]
        return [log - centre for log in logs]

    kinds = {name: (recording[name][:SHORT_PAIRS], recording[name][SHORT_PAIRS:]) for name in SERIES}
    return {**recording, **{name: about_zero(a) + about_zero(b) for name, (a, b) in kinds.items()}}


def replay(load, threads, seed, change=0.0, threshold=None, budget=None, noise=1.0):
    """One `ab`, whose new side is slower by `change`. `noise` spreads the times' ratios further apart."""
    chance, ratios, seconds = random.Random(f"{load} {threads} {seed}"), PairedRatios(), []
    recording, new = chance.choice(recordings(load, threads)), case(threshold=threshold)
    terms = Terms.of_case(new, pair_count=1)
    ratios.bases.update({name: [base] for name, base in recording["bases"].items()})

    def take(index):
        # The first pairs of a comparison are shorter, and so further apart.
        places = range(len(recording["seconds"]))
        place = chance.choice(places[:SHORT_PAIRS] if index < SHORT_PAIRS else places[SHORT_PAIRS:])
        for name in SERIES:
            log = recording[name][place]
            is_time = name in ("latency", MEAN_LATENCY)
            ratios[name].append(math.exp(log * noise) * (1 + change) if is_time else math.exp(log))
        seconds.append(recording["seconds"][place])
        return seconds[-1]

    def decides(share):
        return is_decided(list(questions(ratios, new, terms)), share)

    share = sample(take, decides, budget or DEFAULT_BUDGET_SECONDS, 2 if budget else 2 * FIRST_LOOK)
    asked = list(questions(ratios, new, terms))
    estimates = [paired_estimate(one.ratios, one.alpha * share) for one in asked]
    verdicts = [estimate.verdict(one.threshold) for estimate, one in zip(estimates, asked, strict=True)]
    return Trial(verdicts, estimates[0].interval, sum(seconds))
